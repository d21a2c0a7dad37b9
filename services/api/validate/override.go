package validate

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/schemas/placement"
)

func init() {
	register(clusterResourceOverride, placement.Group, placement.KindClusterResourceOverride)
	register(resourceOverride, placement.Group, placement.KindResourceOverride)
}

func clusterResourceOverride(r *report, _, override *placement.ClusterResourceOverride) {
	path := specPath.Child("clusterResourceSelectors")
	var named []placement.NamedResource
	for i, s := range override.Spec.ClusterResourceSelectors {
		if s.Name == "" {
			r.fail(field.Required(path.Index(i).Child("name"), "an override selects by name"))
		}
		r.forbidIf(s.LabelSelector != nil, path.Index(i).Child("labelSelector"), "an override selects by name")
		if s.IsNamespace() {
			r.warn(path.Index(i), "the rules also apply to every placed object in the namespace %q", s.Name)
		}
		named = append(named, placement.NamedResource{Group: s.Group, Version: s.Version, Kind: s.Kind, Name: s.Name})
	}
	unique(r, path, named)
	ref := override.Spec.Placement
	r.forbidIf(ref != nil && ref.Scope == placement.NamespaceScoped, specPath.Child("placement", "scope"),
		"only a ResourceOverride can name a ResourcePlacement")
	overrideRules(r, override.Spec.Policy)
}

func resourceOverride(r *report, _, override *placement.ResourceOverride) {
	unique(r, selectorsPath, override.Spec.ResourceSelectors)
	overrideRules(r, override.Spec.Policy)
}

func overrideRules(r *report, policy *placement.OverridePolicy) {
	if policy == nil {
		return // the schema requires it
	}
	for i, rule := range policy.OverrideRules {
		path := policyPath.Child("overrideRules").Index(i)
		ruleClusters(r, path.Child("clusterSelector"), rule.ClusterSelector)
		patches := path.Child("jsonPatchOverrides")
		if rule.OverrideType == placement.OverrideDelete {
			r.forbidIf(len(rule.JSONPatchOverrides) > 0, patches, "a Delete rule takes no patches")
		} else if len(rule.JSONPatchOverrides) == 0 {
			r.fail(field.Required(patches, "a JSONPatch rule needs a patch"))
		}
		for j, patch := range rule.JSONPatchOverrides {
			jsonPatch(r, patches.Index(j), patch)
		}
	}
}

func ruleClusters(r *report, path *field.Path, selector *placement.ClusterSelector) {
	if selector == nil {
		r.warn(path, "the rule matches no cluster; to match all, write clusterSelector: {clusterSelectorTerms: []}")
		return
	}
	for i, term := range selector.ClusterSelectorTerms {
		path := path.Child("clusterSelectorTerms").Index(i)
		if term.LabelSelector == nil {
			r.fail(field.Required(path.Child("labelSelector"), "an override matches clusters by label"))
		}
		r.labelSelector(path.Child("labelSelector"), term.LabelSelector)
		r.forbidIf(term.PropertySelector != nil, path.Child("propertySelector"), "an override matches clusters by label")
		r.forbidIf(term.PropertySorter != nil, path.Child("propertySorter"), "an override matches clusters by label")
	}
}

func jsonPatch(r *report, path *field.Path, patch placement.JSONPatch) {
	if problem := pointerProblem(patch.Path); problem != "" {
		r.fail(field.Invalid(path.Child("path"), patch.Path, problem))
	}
	if patch.Op == placement.PatchRemove {
		r.forbidIf(len(patch.Value) > 0, path.Child("value"), "remove takes no value")
	} else if len(patch.Value) == 0 {
		r.fail(field.Required(path.Child("value"), string(patch.Op)+" needs a value"))
	}
	r.variables(path.Child("value"), patch.Value)
}

func pointerProblem(pointer string) string {
	rest, rooted := strings.CutPrefix(pointer, "/")
	if !rooted {
		return `must start with "/"`
	}
	segments := strings.Split(rest, "/")
	for _, segment := range segments {
		if strings.TrimSpace(segment) == "" {
			return "must not have a blank segment"
		}
	}
	switch segments[0] {
	case "kind", "apiVersion", "status":
		return "an override cannot change " + segments[0]
	case "metadata":
		if len(segments) == 1 || segments[1] != "labels" && segments[1] != "annotations" {
			return "of the metadata, an override can change only labels and annotations"
		}
	}
	return ""
}
