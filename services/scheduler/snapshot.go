package scheduler

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/scheduler/facts"
)

// A policy snapshot lists this many choices, and among them this many rejections.
const (
	maxDecisions  = 1000
	maxRejections = 20
)

func init() {
	display.RegisterTwinViews(placement.KindSchedulingPolicySnapshot, placement.KindResourcePlacement, policySnapshots)
}

// SnapshotName returns the name of the read-only object that shows a policy.
func SnapshotName(p *state.Placement, index int) string {
	return fmt.Sprintf("%s-%d", p.ID.Name(), index)
}

func policySnapshots(s *state.State, source *state.Object, _ string) (views []display.View) {
	p := display.PlacementOf(s, source)
	for _, version := range facts.Of(s).Policies[p.ID] {
		latest := version.Index == p.Schedule.PolicyIndex
		views = append(views, display.View{
			Name: SnapshotName(p, version.Index), Created: version.Time,
			Labels: display.SnapshotLabels(placement.LabelPlacement, p.ID.Name(), placement.LabelPolicyIndex, version.Index, latest),
			Build: func(kind metav1.TypeMeta, meta metav1.ObjectMeta) any {
				view := placement.SchedulingPolicySnapshot{
					TypeMeta: kind, ObjectMeta: meta,
					Spec:   placement.PolicySnapshotSpec{Policy: version.Policy, PolicyHash: []byte(version.Digest)},
					Status: placement.PolicySnapshotStatus{ObservedCRPGeneration: version.Generation},
				}
				if latest {
					view.Status.TargetClusters = decisions(s, p)
					view.Status.Conditions = []metav1.Condition{Condition(s, p, len(p.Scheduled()))}
				}
				return view
			},
		})
	}
	return views
}

func decisions(s *state.State, p *state.Placement) (list []placement.ClusterDecision) {
	rejections := 0
	for _, choice := range Explain(s, p, s.Time) {
		if len(list) == maxDecisions || rejections == maxRejections {
			break
		}
		if choice.Picked {
			list = append(list, PickedDecision(choice.Cluster, p.Targets[choice.Cluster]))
		} else if choice.Rule != RuleNames {
			list = append(list, placement.ClusterDecision{ClusterName: choice.Cluster, Reason: choice.Reason})
			rejections++
		}
	}
	return list
}

// PickedDecision describes a cluster that the scheduler has picked.
func PickedDecision(cluster string, target *state.Target) placement.ClusterDecision {
	return placement.ClusterDecision{
		ClusterName: cluster, Selected: true, Reason: "picked by the scheduling policy",
		ClusterScore: &placement.ClusterScore{AffinityScore: target.Score.Affinity, TopologySpreadScore: target.Score.Spread},
	}
}
