package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/placed"
	"github.com/pennant-fleet/pennant/services/cli/manifests"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// The labels and annotations of an ApplySet, as kubectl writes them.
const (
	applySetPartOf     = "applyset.kubernetes.io/part-of"
	applySetTooling    = "applyset.kubernetes.io/tooling"
	applySetKinds      = "applyset.kubernetes.io/contains-group-kinds"
	applySetNamespaces = "applyset.kubernetes.io/additional-namespaces"
	applySetTool       = "pennant"
)

// applySet is the hub's objects that one command manages. Its parent, a Secret or
// a ConfigMap, lists their kinds and namespaces, and each has its id as a label.
// The hub applies, prunes and updates the parent in one commit, so the parent
// never needs to list more than the set holds.
type applySet struct {
	parent *unstructured.Unstructured
	id     string
	client dynamic.Interface
	mapper meta.RESTMapper
}

func (a *App) newApplySet(ref, namespace string) (*applySet, error) {
	resource, name, found := strings.Cut(ref, "/")
	if !found {
		resource, name = "secrets", ref
	}
	kind := map[string]string{"secret": "Secret", "configmap": "ConfigMap", "cm": "ConfigMap"}[strings.TrimSuffix(strings.ToLower(resource), "s")]
	if kind == "" || name == "" || strings.Contains(name, "/") {
		return nil, fmt.Errorf("--applyset takes NAME, secrets/NAME or configmaps/NAME, not %q", ref)
	}
	config, err := a.Config()
	if err != nil {
		return nil, err
	}
	served, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	groups, err := restmapper.GetAPIGroupResources(served)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(name + "." + namespace + "." + kind + "."))
	s := &applySet{
		parent: reference(schema.GroupVersionKind{Version: "v1", Kind: kind}, namespace, name),
		id:     "applyset-" + base64.RawURLEncoding.EncodeToString(sum[:]) + "-v1", mapper: restmapper.NewDiscoveryRESTMapper(groups),
	}
	s.client, err = a.Dynamic()
	return s, err
}

// reference returns a manifest that only names an object.
func reference(kind schema.GroupVersionKind, namespace, name string) *unstructured.Unstructured {
	obj := new(unstructured.Unstructured)
	obj.SetGroupVersionKind(kind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

// members returns the manifests with the set's label, and then its parent, and the objects that have left the set.
func (s *applySet) members(ctx context.Context, given manifests.Set) (set, pruned manifests.Set, err error) {
	home := s.parent.GetNamespace()
	kinds, namespaces, kept := sets.New[string](), sets.New[string](), sets.New[events.Key]()
	for _, o := range given {
		obj := o.Decoded()
		if _, found, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "labels", applySetPartOf); found {
			return nil, nil, fmt.Errorf("%s: it has the label %s already, and can be in only one set", o.Origin, applySetPartOf)
		}
		if labels, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "labels"); labels == nil {
			unstructured.RemoveNestedField(obj.Object, "metadata", "labels")
		}
		if err := unstructured.SetNestedField(obj.Object, s.id, "metadata", "labels", applySetPartOf); err != nil {
			return nil, nil, fmt.Errorf("%s: metadata.labels is not a map", o.Origin)
		}
		if err := set.AddAs(o, obj); err != nil {
			return nil, nil, err
		}
		kind := obj.GroupVersionKind().GroupKind()
		mapping, err := s.mapper.RESTMapping(kind)
		if o.Namespace != "" && o.Namespace != home && (err != nil || mapping.Scope.Name() == meta.RESTScopeNameNamespace) {
			namespaces.Insert(o.Namespace)
		}
		kinds.Insert(kind.String())
		kept.Insert(o.Key(""), o.Key(cmp.Or(o.Namespace, home)))
	}
	if key := events.NewKey("", s.parent.GetKind(), home, s.parent.GetName()); kept.Has(key) {
		return nil, nil, fmt.Errorf("%s is among the files, so it cannot be the set's parent", key)
	}
	recorded, err := s.recorded(ctx)
	if err != nil {
		return nil, nil, err
	}
	if pruned, err = s.departed(ctx, recorded, kept); err != nil {
		return nil, nil, err
	}
	s.parent.SetLabels(map[string]string{placed.ApplySetLabel: s.id})
	s.parent.SetAnnotations(map[string]string{
		applySetTooling: applySetTool + "/" + version.Release,
		applySetKinds:   strings.Join(sets.List(kinds), ","), applySetNamespaces: strings.Join(sets.List(namespaces), ","),
	})
	err = set.Add("--applyset", s.parent)
	return set, pruned, err
}

// recorded returns the annotations that the parent has on the hub.
func (s *applySet) recorded(ctx context.Context) (map[string]string, error) {
	resource := schema.GroupVersionResource{Version: "v1", Resource: strings.ToLower(s.parent.GetKind()) + "s"}
	stored, err := s.client.Resource(resource).Namespace(s.parent.GetNamespace()).Get(ctx, s.parent.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%s %s/%s", s.parent.GetKind(), s.parent.GetNamespace(), s.parent.GetName())
	if stored.GetLabels()[placed.ApplySetLabel] != s.id {
		return nil, fmt.Errorf("the %s exists and is not this set's parent; choose another name for --applyset", name)
	}
	if tool, _, _ := strings.Cut(stored.GetAnnotations()[applySetTooling], "/"); tool != applySetTool {
		return nil, fmt.Errorf("the set of the %s is managed by %q; to take it over, set its annotation %s to %s/%s", name, tool, applySetTooling, applySetTool, version.Release)
	}
	return stored.GetAnnotations(), nil
}

// departed finds the objects that have the set's label and are not kept.
func (s *applySet) departed(ctx context.Context, recorded map[string]string, kept sets.Set[events.Key]) (pruned manifests.Set, err error) {
	list := func(name string) []string {
		return strings.FieldsFunc(recorded[name], func(r rune) bool { return r == ',' })
	}
	found := map[events.Key]*unstructured.Unstructured{}
	for _, kind := range list(applySetKinds) {
		mapping, err := s.mapper.RESTMapping(schema.ParseGroupKind(kind))
		if meta.IsNoMatchError(err) {
			continue // Its CRD is gone, and its objects with it.
		} else if err != nil {
			return nil, err
		}
		namespaces := []string{""}
		if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			namespaces = append(list(applySetNamespaces), s.parent.GetNamespace())
		}
		for _, namespace := range namespaces {
			members, err := s.client.Resource(mapping.Resource).Namespace(namespace).List(ctx, metav1.ListOptions{LabelSelector: applySetPartOf + "=" + s.id})
			if err != nil {
				return nil, err
			}
			for _, member := range members.Items {
				gvk := mapping.GroupVersionKind
				if key := events.NewKey(gvk.Group, gvk.Kind, namespace, member.GetName()); !kept.Has(key) {
					found[key] = reference(gvk, namespace, member.GetName())
				}
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(found)) {
		if err := pruned.Add("--prune", found[key]); err != nil {
			return nil, err
		}
	}
	return pruned, nil
}
