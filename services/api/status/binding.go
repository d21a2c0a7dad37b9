package status

import (
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	membersfacts "github.com/pennant-fleet/pennant/services/members/facts"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

func init() {
	display.RegisterTwinViews(placement.KindResourceBinding, placement.KindResourcePlacement, bindings)
}

func bindings(s *state.State, source *state.Object, name string) (views []display.View) {
	p := display.PlacementOf(s, source)
	prefix, suffix := p.ID.Name()+"-", "-"+string(events.Sum([]byte(p.UID))[:8])
	clusters := []string{strings.TrimSuffix(strings.TrimPrefix(name, prefix), suffix)}
	if name == "" {
		clusters = state.SortedKeys(p.Targets)
	}
	labels := map[string]string{placement.LabelPlacement: p.ID.Name()}
	for _, cluster := range clusters {
		if target := p.Targets[cluster]; target != nil {
			views = append(views, display.View{
				Name: prefix + cluster + suffix, Labels: labels, Created: target.Picked,
				Build: func(kind metav1.TypeMeta, meta metav1.ObjectMeta) any {
					view := binding(s, p, cluster)
					view.TypeMeta, view.ObjectMeta = kind, meta
					return view
				},
			})
		}
	}
	return views
}

func binding(s *state.State, p *state.Placement, cluster string) placement.ResourceBinding {
	target := p.Targets[cluster]
	entry := ClusterStatus(p, newJudge(s, p).standing(s.Clusters[cluster], target))
	b := placement.ResourceBinding{
		Spec: placement.BindingSpec{
			State: placement.BindingScheduled, TargetCluster: cluster,
			SchedulingPolicySnapshotName:     scheduler.SnapshotName(p, p.Schedule.PolicyIndex),
			ClusterResourceOverrideSnapshots: entry.ApplicableClusterResourceOverrides,
			ResourceOverrideSnapshots:        entry.ApplicableResourceOverrides,
			ClusterDecision:                  scheduler.PickedDecision(cluster, target),
			ApplyStrategy:                    p.Spec.Strategy.ApplyStrategy,
		},
		Status: placement.BindingStatus{
			FailedPlacements: entry.FailedPlacements, DriftedPlacements: entry.DriftedPlacements, DiffedPlacements: entry.DiffedPlacements,
			Conditions: entry.Conditions[1:], // a binding has no Scheduled condition
		},
	}
	if variant := p.Variants[target.Variant]; variant != nil {
		b.Spec.State, b.Spec.ResourceSnapshotName = placement.BindingBound, selector.SnapshotName(p, variant.Revision)
		if p.MirrorsTo(placement.WorkAPI) && target.Outcome != nil {
			b.Status.MirroredStatuses = MirroredStatuses(s, p, target, target.Outcome.Statuses)
		}
	}
	if !target.Scheduled() {
		b.Spec.State, b.Status.Conditions = placement.BindingUnscheduled, nil
		b.Spec.ClusterDecision.Selected, b.Spec.ClusterDecision.Reason = false, "let go: "+string(target.Dropped)
	}
	return b
}

// MirroredStatuses returns statuses as the binding of a target that has had a release shows them.
func MirroredStatuses(s *state.State, p *state.Placement, target *state.Target, statuses []events.ObjectStatus) (list []placement.MirroredStatus) {
	revision := p.Revision(p.Variants[target.Variant].Revision)
	for _, reported := range statuses {
		if ref, placed := revision.Find(reported.Key); placed {
			list = append(list, placement.MirroredStatus{
				ResourceIdentifier: objectReports{revision: revision}.identify(ref.Key, s.Stored(ref.Digest).Whole.Version),
				Status:             runtime.RawExtension{Raw: reported.Status},
			})
		}
	}
	return list
}

// Mirrored returns the status that the log has for a hub object, if a
// placement mirrors it onto the original. Otherwise it returns nil.
func Mirrored(s *state.State, key events.Key) json.RawMessage {
	return membersfacts.Of(s).Mirrors.Statuses[key].Status
}
