package validate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/schemas/placement"
)

var policyPath = specPath.Child("policy")

func policy(r *report, p *placement.Policy) {
	fieldsOfType(r, p)
	for i, name := range p.ClusterNames {
		path := policyPath.Child("clusterNames").Index(i)
		r.invalid(path, name, validation.IsDNS1123Subdomain(name))
		if len(name) > validation.LabelValueMaxLength {
			r.fail(field.TooLong(path, name, validation.LabelValueMaxLength))
		}
	}
	unique(r, policyPath.Child("clusterNames"), p.ClusterNames)
	affinity(r, p)
	if p.Divides() {
		replicas(r, policyPath.Child("replicas"), p.Replicas)
	}
	for i, constraint := range p.TopologySpreadConstraints {
		path := policyPath.Child("topologySpreadConstraints").Index(i)
		r.invalid(path.Child("topologyKey"), constraint.TopologyKey, validation.IsQualifiedName(constraint.TopologyKey))
		oneOf(r, path.Child("whenUnsatisfiable"), constraint.WhenUnsatisfiable, placement.DoNotSchedule, placement.ScheduleAnyway)
	}
	for i, t := range p.Tolerations {
		toleration(r, policyPath.Child("tolerations").Index(i), t)
	}
	unique(r, policyPath.Child("tolerations"), p.Tolerations)
}

// fieldsOfType refuses the fields that the placement type would ignore.
func fieldsOfType(r *report, p *placement.Policy) {
	forbid := func(present bool, name string) {
		r.forbidIf(present, policyPath.Child(name), "a "+string(p.Type())+" placement does not take it")
	}
	if p.Type() != placement.PickN {
		forbid(p.NumberOfClusters != nil, "numberOfClusters")
		forbid(len(p.TopologySpreadConstraints) > 0, "topologySpreadConstraints")
		const needsReplicas = "it needs the placement type PickN, or policy.replicas"
		r.forbidIf(p.Failover != nil && !p.Divides(), policyPath.Child("failover"), needsReplicas)
		r.forbidIf(p.Rebalance != nil && !p.Divides(), policyPath.Child("rebalance"), needsReplicas)
		forbid(len(p.Preferred()) > 0, "affinity.clusterAffinity.preferredDuringSchedulingIgnoredDuringExecution")
	} else if p.NumberOfClusters == nil {
		r.fail(field.Required(policyPath.Child("numberOfClusters"), "a PickN placement needs it"))
	}
	r.forbidIf(p.LeavesMismatches() && len(p.Required()) == 0, policyPath.Child("whenNoLongerMatching"), "Leave needs a required cluster affinity")
	if p.Type() != placement.PickFixed {
		forbid(len(p.ClusterNames) > 0, "clusterNames")
		return
	}
	forbid(p.Affinity != nil, "affinity")
	forbid(len(p.Tolerations) > 0, "tolerations")
	if len(p.ClusterNames) == 0 {
		r.warn(policyPath.Child("clusterNames"), "an empty list picks no cluster")
	}
}

func replicas(r *report, path *field.Path, spec *placement.Replicas) {
	weights := path.Child("weights")
	if len(spec.Weights) == 0 {
		return
	}
	r.forbidIf(spec.Division != placement.Weighted, weights, "only the division Weighted takes weights")
	r.forbidIf(!slices.ContainsFunc(spec.Weights, func(w placement.ClusterWeight) bool { return w.Weight != 0 }), weights,
		"every weight is 0; to run no replicas, scale the workloads")
	for i := range spec.Weights {
		r.labelSelector(weights.Index(i).Child("clusterSelector"), &spec.Weights[i].ClusterSelector)
	}
}

func affinity(r *report, p *placement.Policy) {
	base := policyPath.Child("affinity", "clusterAffinity")
	for i, term := range p.Required() {
		path := base.Child("requiredDuringSchedulingIgnoredDuringExecution", "clusterSelectorTerms").Index(i)
		r.labelSelector(path.Child("labelSelector"), term.LabelSelector)
		r.forbidIf(term.PropertySorter != nil, path.Child("propertySorter"), "only a preferred term can sort")
		if term.PropertySelector != nil {
			propertyExpressions(r, path.Child("propertySelector", "matchExpressions"), term.PropertySelector.MatchExpressions)
		}
	}
	for i, preferred := range p.Preferred() {
		path, term := base.Child("preferredDuringSchedulingIgnoredDuringExecution").Index(i).Child("preference"), preferred.Preference
		r.labelSelector(path.Child("labelSelector"), term.LabelSelector)
		r.forbidIf(term.PropertySelector != nil, path.Child("propertySelector"), "only a required term can select by property")
		if sorter := term.PropertySorter; sorter != nil {
			propertyName(r, path.Child("propertySorter", "name"), sorter.Name)
			oneOf(r, path.Child("propertySorter", "sortOrder"), sorter.SortOrder, placement.Ascending, placement.Descending)
		}
	}
}

func toleration(r *report, path *field.Path, t placement.Toleration) {
	exists := t.Operator == corev1.TolerationOpExists
	if t.Key != "" {
		r.invalid(path.Child("key"), t.Key, validation.IsQualifiedName(t.Key))
	} else if !exists {
		r.fail(field.Required(path.Child("key"), "only the operator Exists can do without a key"))
	}
	r.forbidIf(exists && t.Value != "", path.Child("value"), "the operator Exists takes no value")
	r.invalid(path.Child("value"), t.Value, validation.IsValidLabelValue(t.Value))
}

func policyChange(r *report, old, updated *placement.Policy) {
	for _, t := range old.Tolerations {
		if updated == nil || !slices.Contains(updated.Tolerations, t) {
			r.fail(field.Forbidden(policyPath.Child("tolerations"), "a toleration can be added, but not changed or removed"))
			return
		}
	}
}

func oneOf[T ~string](r *report, path *field.Path, value T, allowed ...T) bool {
	ok := slices.Contains(allowed, value)
	if !ok {
		r.fail(field.NotSupported(path, value, allowed))
	}
	return ok
}
