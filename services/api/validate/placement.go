package validate

import (
	"slices"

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

// Scopes says whether the hub serves a kind now, and whether it is namespaced.
type Scopes func(schema.GroupKind) (namespaced, known bool)

// SelectedKinds warns of each kind that a placement selects and the hub does not
// serve. That is no error, because the kind's CRD may be applied next.
func SelectedKinds(object *unstructured.Unstructured, scope Scopes) []string {
	return selectedKinds(object, scope).warnings
}

// SelectedScopes refuses a placement that selects a kind of the wrong scope.
func SelectedScopes(object *unstructured.Unstructured, scope Scopes) field.ErrorList {
	return selectedKinds(object, scope).errs
}

// selectedKinds finds nothing in an object that is not a placement.
func selectedKinds(object *unstructured.Unstructured, scope Scopes) (r report) {
	if !isKind(object, placement.KindClusterResourcePlacement) && !isKind(object, placement.KindResourcePlacement) {
		return r
	}
	p, err := decode[anyPlacement](object)
	if err != nil {
		return r // Object reports it
	}
	opened := slices.ContainsFunc(p.Spec.ResourceSelectors, opensNamespace)
	for i, selector := range p.Spec.ResourceSelectors {
		path, kind := selectorsPath.Index(i), schema.GroupKind{Group: selector.Group, Kind: selector.Kind}
		switch namespaced, known := scope(kind); {
		case !known:
			r.warn(path, "the hub does not serve the kind %q; if it is a custom one, apply its CRD", kind)
		case p.Kind == placement.KindResourcePlacement && !namespaced:
			r.fail(field.Invalid(path, kind.String(), "the kind is cluster-scoped, so it needs a ClusterResourcePlacement"))
		case p.Kind == placement.KindClusterResourcePlacement && namespaced && !opened:
			r.fail(field.Invalid(path, kind.String(), "the kind is namespaced, so it needs a ResourcePlacement or the scope NamespaceWithResourceSelectors"))
		}
	}
	return r
}

func isKind(object *unstructured.Unstructured, kind string) bool {
	return object.GroupVersionKind().GroupKind() == schema.GroupKind{Group: placement.Group, Kind: kind}
}
