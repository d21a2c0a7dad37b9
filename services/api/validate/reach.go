package validate

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/internal/kube/match"
)

// WindowReach warns of a window or a freeze that selects none of the fleet's
// clusters. With a mistyped label it would hold nothing, and nobody would notice.
func WindowReach(object *unstructured.Unstructured, s *state.State) []string {
	window, err := decode[pennant.MaintenanceWindow](object)
	if err != nil || !selectsNoCluster(s, match.NewLabels(&window.Spec.ClusterSelector)) {
		return nil // Object reports the error.
	}
	var r report
	r.warn(specPath.Child("clusterSelector"), "it selects no cluster, so nothing is held")
	return r.warnings
}

// WeightsReach warns of each weight that selects no cluster. With a mistyped label, the clusters that it means get no replicas.
func WeightsReach(object *unstructured.Unstructured, s *state.State) []string {
	if weights, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "policy", "replicas", "weights"); weights == nil {
		return nil
	}
	p, err := decode[anyPlacement](object)
	if err != nil {
		return nil // Object reports the error.
	}
	names := s.ClusterNames()
	if p.Namespace != "" { // A tenant learns nothing of other clusters.
		names = tenancy.Clusters(s, p.Namespace)
	}
	var r report
	for i, weight := range p.Spec.Policy.Replicas.Weights {
		selector := match.NewLabels(&weight.ClusterSelector)
		if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return selector.Matches(s.Clusters[name].Labels) }) {
			r.warn(policyPath.Child("replicas", "weights").Index(i).Child("clusterSelector"), "it selects no cluster")
		}
	}
	return r.warnings
}

// selectsNoCluster is false of an empty fleet, where no selector is suspect.
func selectsNoCluster(s *state.State, selector match.Labels) bool {
	for _, c := range s.Clusters {
		if selector.Matches(c.Labels) {
			return false
		}
	}
	return len(s.Clusters) > 0
}
