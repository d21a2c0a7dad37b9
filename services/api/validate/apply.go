package validate

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
	"github.com/pennant-fleet/pennant/services/internal/kube/readiness"
)

func init() {
	register(applyRules, placement.Group, placement.KindClusterResourcePlacement, placement.KindResourcePlacement)
}

func applyRules(r *report, _, p *anyPlacement) {
	apply, path := p.Spec.Strategy.ApplyStrategy, specPath.Child("strategy", "applyStrategy")
	if apply == nil {
		return
	}
	for i, rule := range apply.IgnoreRules {
		for j, pointer := range rule.Paths {
			if problem := ignoredPathProblem(pointer); problem != "" {
				r.fail(field.Invalid(path.Child("ignoreRules").Index(i).Child("paths").Index(j), pointer, problem))
			}
		}
	}
	var kinds []string
	for i, rule := range apply.HealthRules {
		kinds = append(kinds, schema.GroupKind{Group: rule.Group, Kind: rule.Kind}.String())
		r.healthExpression(path.Child("healthRules").Index(i).Child("available"), rule.Available)
		if rule.Failed != "" {
			r.healthExpression(path.Child("healthRules").Index(i).Child("failed"), rule.Failed)
		}
	}
	unique(r, path.Child("healthRules"), kinds)
	if apply.Type == placement.ReportDiff && len(kinds) > 0 {
		r.warn(path.Child("healthRules"), "health is not judged while the type is ReportDiff")
	}
}

func (r *report) healthExpression(path *field.Path, expression string) {
	if err := readiness.Check(expression); err != nil {
		r.fail(field.Invalid(path, expression, err.Error()))
	}
}

func ignoredPathProblem(pointer string) string {
	path, err := fields.ParsePath(pointer)
	switch {
	case err != nil:
		return err.Error()
	case slices.Contains([]string{"*", "apiVersion", "kind", "status"}, path[0]):
		return "must name a field other than apiVersion, kind and status"
	case path[0] == "metadata" && (len(path) < 2 || path[1] != "labels" && path[1] != "annotations"):
		return "of the metadata, only labels and annotations are compared"
	}
	return ""
}
