package validate

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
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

// selectsNoCluster is false of an empty fleet, where no selector is suspect.
func selectsNoCluster(s *state.State, selector match.Labels) bool {
	for _, c := range s.Clusters {
		if selector.Matches(c.Labels) {
			return false
		}
	}
	return len(s.Clusters) > 0
}
