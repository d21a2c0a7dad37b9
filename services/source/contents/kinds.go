package contents

import (
	"encoding/json"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/source/facts"
)

// CRDKind is the GroupKind in the key of a CustomResourceDefinition.
const CRDKind = "CustomResourceDefinition.apiextensions.k8s.io"

// IsHubs reports whether an object is one of Pennant's own, which no bundle holds.
func IsHubs(obj *unstructured.Unstructured) bool {
	group := obj.GroupVersionKind().Group
	return group == pennant.Group || group == placement.Group || group == cluster.Group ||
		group == rbacv1.GroupName && obj.GetLabels()[pennant.Group+"/hub-policy"] == "true"
}

// Kinds knows the resource and the scope of kinds. A bundle's objects are not in
// the hub's API, so their CRDs need not be either.
type Kinds struct {
	hub Hub
	// clusterScoped are those that the bundle's spec lists.
	clusterScoped []string
	// unread holds, by group, the CRDs of the hub and of other bundles. They are large, so each is read only if needed.
	unread map[string][]*events.Manifest
	known  map[schema.GroupKind]definition
}

type definition struct {
	Spec struct {
		Group, Scope string
		Names        struct{ Kind, Plural string }
	}
}

// KindsOf notes the CRDs in a state, for a bundle. The result can outlive the state.
func KindsOf(s *state.State, hub Hub, bundle events.Key, clusterScoped []string) *Kinds {
	k := &Kinds{hub: hub, clusterScoped: clusterScoped, unread: map[string][]*events.Manifest{}, known: map[schema.GroupKind]definition{}}
	note := func(refs []events.ManifestRef) {
		for _, ref := range refs {
			if ref.Key.GroupKind() == CRDKind {
				group := schema.ParseGroupResource(ref.Key.Name()).Group
				k.unread[group] = append(k.unread[group], s.Manifest(ref.Digest))
			}
		}
	}
	for _, key := range s.OfKind(CRDKind) {
		note(s.Objects[key].Placed)
	}
	for _, key := range s.OfKind(pennant.KindClusterBundle + "." + pennant.Group) {
		if content := facts.Of(s).Current(key); content != nil && key != bundle {
			note(content.Objects)
		}
	}
	return k
}

// learn notes an object that is a CRD. It counts before those of the hub and of other bundles.
func (k *Kinds) learn(o *Object) {
	if o.GroupVersionKind().GroupKind().String() != CRDKind {
		return
	}
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(o.Object, append([]string{"spec"}, path...)...)
		return value
	}
	var d definition
	d.Spec.Scope, d.Spec.Names.Plural = text("scope"), text("names", "plural")
	k.known[schema.GroupKind{Group: text("group"), Kind: text("names", "kind")}] = d
}

// Of returns a kind's resource and scope. A kind that nothing defines is taken to be namespaced.
func (k *Kinds) Of(kind schema.GroupKind) (resource string, namespaced bool) {
	if resource, namespaced, known := k.hub.Builtin(kind); known {
		return resource, namespaced
	}
	d, known := k.known[kind]
	for !known && len(k.unread[kind.Group]) > 0 {
		var next definition
		_ = json.Unmarshal(k.unread[kind.Group][0].Body, &next) // one that does not fit defines nothing
		k.unread[kind.Group] = k.unread[kind.Group][1:]
		defined := schema.GroupKind{Group: next.Spec.Group, Kind: next.Spec.Names.Kind}
		if _, earlier := k.known[defined]; !earlier {
			k.known[defined] = next
		}
		d, known = k.known[kind]
	}
	if known {
		return d.Spec.Names.Plural, d.Spec.Scope != "Cluster"
	}
	guessed, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
	return guessed.Resource, !slices.Contains(k.clusterScoped, kind.String())
}

// Misplaced reports whether some object was given a namespace before its kind was known to have none.
func (k *Kinds) Misplaced(objects []events.ManifestRef) bool {
	// The bundle's own CRDs were known then, and count before any other.
	settled := map[string]bool{"": true}
	for _, ref := range objects {
		if ref.Key.GroupKind() == CRDKind {
			settled[schema.ParseGroupResource(ref.Key.Name()).Group] = true
		}
	}
	return slices.ContainsFunc(objects, func(ref events.ManifestRef) bool {
		if ref.Key.Namespace() == "" || settled[ref.Key.Group()] {
			return false
		}
		_, namespaced := k.Of(schema.ParseGroupKind(ref.Key.GroupKind()))
		return !namespaced
	})
}
