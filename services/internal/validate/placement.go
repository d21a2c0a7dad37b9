package validate

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/schemas/placement"
)

// anyPlacement decodes both kinds of placement, whose fields are the same.
type anyPlacement = placement.ResourcePlacement

var selectorsPath = specPath.Child("resourceSelectors")

func init() {
	register(placementSpec, placement.Group, placement.KindClusterResourcePlacement, placement.KindResourcePlacement)
	register(disruptionBudget, placement.Group, placement.KindDisruptionBudget)
}

func placementSpec(r *report, old, p *anyPlacement) {
	r.nameFitsLabel(p.Name)
	resourceSelectors(r, p.Spec.ResourceSelectors)
	if p.Spec.Policy != nil {
		policy(r, p.Spec.Policy)
	}
	if old != nil && old.Spec.Policy != nil {
		policyChange(r, old.Spec.Policy, p.Spec.Policy)
	}
	placementStrategy(r, &p.Spec)
	if old != nil && old.Spec.Strategy.Type == placement.External && p.Spec.Strategy.Type == "" {
		// The schema's rule does not run when the whole strategy is removed.
		r.fail(field.Required(specPath.Child("strategy", "type"), "an External strategy cannot be removed"))
	}
}

func resourceSelectors(r *report, selectors []placement.ResourceSelector) {
	namespaces := 0
	for _, selector := range selectors {
		if selector.IsNamespace() {
			namespaces++
		}
	}
	for i, selector := range selectors {
		path := selectorsPath.Index(i)
		r.forbidIf(selector.Name != "" && selector.LabelSelector != nil, path.Child("labelSelector"), "name and labelSelector exclude each other")
		r.labelSelector(path.Child("labelSelector"), selector.LabelSelector)
		if opensNamespace(selector) {
			r.forbidIf(selector.Name == "", path, "NamespaceWithResourceSelectors needs the namespace's name")
			r.forbidIf(namespaces > 1, path, "NamespaceWithResourceSelectors must be the only Namespace selector")
		}
	}
}

// opensNamespace reports whether the selector lets the others match namespaced kinds.
func opensNamespace(selector placement.ResourceSelector) bool {
	return selector.IsNamespace() && selector.SelectionScope == placement.NamespaceWithResourceSelectors
}

func placementStrategy(r *report, spec *placement.PlacementSpec) {
	path := specPath.Child("strategy")
	if rolling := spec.Strategy.RollingUpdate; rolling != nil {
		r.forbidIf(spec.Strategy.Type == placement.External, path.Child("rollingUpdate"), "an External strategy has no rolling update")
		r.notNegative(path.Child("rollingUpdate", "maxUnavailable"), rolling.MaxUnavailable)
		r.notNegative(path.Child("rollingUpdate", "maxSurge"), rolling.MaxSurge)
	}
	if apply := spec.Strategy.ApplyStrategy; apply != nil {
		r.forbidIf(apply.ServerSideApplyConfig != nil && apply.Type != placement.ServerSideApply,
			path.Child("applyStrategy", "serverSideApplyConfig"), "only the type ServerSideApply takes it")
	}
	if back := spec.Strategy.ReportBackStrategy; back != nil && back.Type == placement.Mirror {
		wanted, _ := spec.Policy.Wanted()
		r.forbidIf(back.Destination == placement.OriginalResource && wanted != 1,
			path.Child("reportBackStrategy", "destination"), "OriginalResource needs PickFixed with one name, or PickN with one cluster")
	}
}

func disruptionBudget(r *report, _, budget *placement.ClusterResourcePlacementDisruptionBudget) {
	r.notNegative(specPath.Child("maxUnavailable"), budget.Spec.MaxUnavailable)
	r.notNegative(specPath.Child("minAvailable"), budget.Spec.MinAvailable)
	if budget.Spec.MaxUnavailable == nil && budget.Spec.MinAvailable == nil {
		r.warn(specPath, "with neither maxUnavailable nor minAvailable, no eviction is allowed")
	}
}

// SelectedKinds warns of a placement's selectors that can match nothing, given
// the kinds that the hub serves now. These are not errors, because the kind's
// CRD may be applied next. For other kinds of object it returns nothing.
func SelectedKinds(object *unstructured.Unstructured, scope func(schema.GroupKind) (namespaced, known bool)) []string {
	if !isKind(object, placement.KindClusterResourcePlacement) && !isKind(object, placement.KindResourcePlacement) {
		return nil
	}
	p, err := decode[anyPlacement](object)
	if err != nil {
		return nil // Object reports it
	}
	opened := false
	for _, selector := range p.Spec.ResourceSelectors {
		opened = opened || opensNamespace(selector)
	}
	var r report
	for i, selector := range p.Spec.ResourceSelectors {
		kind := schema.GroupKind{Group: selector.Group, Kind: selector.Kind}
		switch namespaced, known := scope(kind); {
		case !known:
			r.warn(selectorsPath.Index(i), "the hub does not serve the kind %q", kind)
		case p.Kind == placement.KindResourcePlacement && !namespaced:
			r.warn(selectorsPath.Index(i), "%q is cluster-scoped, so it needs a ClusterResourcePlacement", kind)
		case p.Kind == placement.KindClusterResourcePlacement && namespaced && !opened:
			r.warn(selectorsPath.Index(i), "%q is namespaced, so it needs a ResourcePlacement or the scope NamespaceWithResourceSelectors", kind)
		}
	}
	return r.warnings
}

func isKind(object *unstructured.Unstructured, kind string) bool {
	return object.GroupVersionKind().GroupKind() == schema.GroupKind{Group: placement.Group, Kind: kind}
}
