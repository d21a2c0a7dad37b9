package status

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

func init() {
	display.RegisterView(placement.KindClusterResourcePlacementStatus, placement.KindClusterResourcePlacement, namespacedStatus)
}

// namespacedStatus shows a NamespaceAccessible placement's status in the namespace that it selects.
func namespacedStatus(s *state.State, source *state.Object, _ string) []display.View {
	p := display.PlacementOf(s, source)
	namespace := statusNamespace(s, p)
	if namespace == "" {
		return nil
	}
	return []display.View{{
		Namespace: namespace, Name: p.ID.Name(), Labels: map[string]string{placement.LabelPlacement: p.ID.Name()}, Created: p.Written,
		Build: func(kind metav1.TypeMeta, meta metav1.ObjectMeta) any {
			view := placement.ClusterResourcePlacementStatus{TypeMeta: kind, ObjectMeta: meta, SourceStatus: Placement(s, p, display.Full)}
			for _, c := range view.SourceStatus.Conditions {
				view.LastUpdatedTime.Time = display.Later(view.LastUpdatedTime.Time, c.LastTransitionTime.Time)
			}
			return view
		},
	}}
}

// statusNamespace returns the namespace in which a placement's status is also
// shown. It is empty unless the placement asks for that and names one that exists.
func statusNamespace(s *state.State, p *state.Placement) string {
	if p.ID.Namespace() != "" || p.Spec.StatusReportingScope != placement.NamespaceAccessible {
		return ""
	}
	for _, selector := range p.Spec.ResourceSelectors {
		if selector.IsNamespace() && s.Objects[state.NamespaceKey(selector.Name)] != nil {
			return selector.Name
		}
	}
	return ""
}
