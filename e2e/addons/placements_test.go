package addons

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/restmapper"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// placements is the route on which Helm and kubectl write to a hub, and placements select what they wrote.
type placements struct {
	tools
	hub *rig.Hub
	// direct has each version before the hub does, and so knows which kinds have a namespace.
	direct *member
	// selectors has those of the cluster's placement under "", and one set for each reserved namespace.
	selectors map[string]sets.Set[string]
}

func newPlacements(t *testing.T, a *addon, hub *rig.Hub, direct *member) placements {
	return placements{newTools(t, a, hub.API), hub, direct, map[string]sets.Set[string]{}}
}

// reserved reports whether a namespace is the cluster's own, so that no placement can take it whole.
func reserved(namespace string) bool {
	return namespace == "default" || strings.HasPrefix(namespace, "kube-")
}

func (r placements) install(t *testing.T, from, to *version) {
	r.selectAll(t, to)
	r.tools.install(t, from, to)
	for namespace, selectors := range r.selectors {
		kind, scope := placementIn(namespace)
		rig.Must(r.hub.Apply(t.Context(), fmt.Sprintf(
			"apiVersion: placement.kubernetes-fleet.io/v1\nkind: %s\nmetadata: {name: %s}\nspec: {resourceSelectors: [%s]}",
			kind, r.name, strings.Join(sets.List(selectors), ", ")), scope...))(t)
	}
	for namespace := range r.selectors {
		awaitApplied(t, r.hub, namespace, r.name)
	}
}

// awaitApplied asks for no more than that. No operator or load balancer runs, so not everything becomes available.
func awaitApplied(t *testing.T, hub *rig.Hub, namespace, name string) {
	kind, scope := placementIn(namespace)
	if _, err := hub.Kubectl(t.Context(), append(scope, "wait", "--for=condition="+kind+"Applied", "--timeout=2m", kind+"/"+name)...); err != nil {
		t.Error(err)
	}
}

func placementIn(namespace string) (kind string, flags []string) {
	if namespace == "" {
		return "ClusterResourcePlacement", nil
	}
	return "ResourcePlacement", []string{"--namespace", namespace}
}

// selectAll adds selectors for a version's objects. The hub holds no others, so whole kinds will do.
func (r placements) selectAll(t *testing.T, v *version) {
	add := func(namespace, selector string) {
		r.selectors[namespace] = sets.New(selector).Union(r.selectors[namespace])
	}
	kinds := restmapper.NewDiscoveryRESTMapper(rig.Must(restmapper.GetAPIGroupResources(r.direct.Client.Discovery()))(t))
	for _, object := range v.objects {
		gvk := object.GroupVersionKind()
		ofKind := fmt.Sprintf("{group: %q, version: %s, kind: %s}", gvk.Group, gvk.Version, gvk.Kind)
		namespace := cmp.Or(object.GetNamespace(), r.namespace)
		if gvk.Kind == "Namespace" {
			namespace = object.GetName()
		} else if mapping, err := kinds.RESTMapping(gvk.GroupKind()); err != nil {
			continue // Helm skips it, or the direct install has failed.
		} else if mapping.Scope == meta.RESTScopeRoot {
			add("", ofKind)
			continue
		}
		if reserved(namespace) {
			r.ensureNamespace(t, namespace)
			add(namespace, ofKind)
		} else {
			add("", fmt.Sprintf(`{group: "", version: v1, kind: Namespace, name: %s}`, namespace))
		}
	}
}

func (r placements) remove(t *testing.T, _ *version) {
	for namespace := range r.selectors {
		kind, scope := placementIn(namespace)
		rig.Must(r.hub.Kubectl(t.Context(), append(scope, "delete", "--wait=false", kind+"/"+r.name)...))(t)
	}
}
