package status

import (
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/scheduler"
)

// A policy snapshot lists this many verdicts, and among them this many rejections.
const (
	maxDecisions  = 1000
	maxRejections = 20
)

func resourceSnapshotName(p *state.Placement, index int) string {
	return fmt.Sprintf("%s-%d-snapshot", p.ID.Name(), index)
}

func policySnapshotName(p *state.Placement, index int) string {
	return fmt.Sprintf("%s-%d", p.ID.Name(), index)
}

func snapshotLabels(parentLabel, parent, indexLabel string, index int, latest bool) map[string]string {
	return map[string]string{parentLabel: parent, indexLabel: strconv.Itoa(index), placement.LabelLatestSnapshot: strconv.FormatBool(latest)}
}

func resourceSnapshots(s *state.State, source *state.Object, _ string) (views []View) {
	p := placementOf(s, source)
	for _, revision := range p.Revisions {
		views = append(views, View{
			Name: resourceSnapshotName(p, revision.Index), created: revision.Time,
			Labels: snapshotLabels(placement.LabelPlacement, p.ID.Name(), placement.LabelResourceIndex, revision.Index, revision == p.Newest()),
			build: func(kind metav1.TypeMeta, meta metav1.ObjectMeta) any {
				manifests := make([]runtime.RawExtension, len(revision.Objects))
				for i, ref := range revision.Objects {
					manifests[i].Raw = s.Manifests[ref.Digest].Body
				}
				return placement.ResourceSnapshot{TypeMeta: kind, ObjectMeta: meta, Spec: placement.ResourceSnapshotSpec{SelectedResources: manifests}}
			},
		})
	}
	return views
}

func policySnapshots(s *state.State, source *state.Object, _ string) (views []View) {
	p := placementOf(s, source)
	for _, version := range s.History.Policies[p.ID] {
		latest := version.Index == p.Schedule.PolicyIndex
		views = append(views, View{
			Name: policySnapshotName(p, version.Index), created: version.Time,
			Labels: snapshotLabels(placement.LabelPlacement, p.ID.Name(), placement.LabelPolicyIndex, version.Index, latest),
			build: func(kind metav1.TypeMeta, meta metav1.ObjectMeta) any {
				view := placement.SchedulingPolicySnapshot{
					TypeMeta: kind, ObjectMeta: meta,
					Spec:   placement.PolicySnapshotSpec{Policy: version.Policy, PolicyHash: []byte(version.Digest)},
					Status: placement.PolicySnapshotStatus{ObservedCRPGeneration: version.Generation},
				}
				if latest {
					view.Status.TargetClusters = decisions(s, p)
					view.Status.Conditions = []metav1.Condition{scheduled(p, len(p.Scheduled()))}
				}
				return view
			},
		})
	}
	return views
}

func decisions(s *state.State, p *state.Placement) (list []placement.ClusterDecision) {
	rejections := 0
	for _, verdict := range scheduler.Explain(s, p, s.Time) {
		if len(list) == maxDecisions || rejections == maxRejections {
			break
		}
		if verdict.Picked {
			list = append(list, pickedDecision(verdict.Cluster, p.Targets[verdict.Cluster]))
		} else if verdict.Rule != scheduler.RuleNames {
			list = append(list, placement.ClusterDecision{ClusterName: verdict.Cluster, Reason: verdict.Reason})
			rejections++
		}
	}
	return list
}

func overrideSnapshots(s *state.State, source *state.Object, _ string) (views []View) {
	name, versions := source.Key.Name(), s.History.Overrides[source.Key]
	for i, version := range versions {
		views = append(views, View{
			Name: fmt.Sprintf("%s-%d", name, version.Index), created: version.Time,
			Labels: snapshotLabels(placement.LabelOverride, name, placement.LabelOverrideIndex, int(version.Index), i == len(versions)-1),
			build: func(kind metav1.TypeMeta, meta metav1.ObjectMeta) any {
				return placement.ResourceOverrideSnapshot{TypeMeta: kind, ObjectMeta: meta, Spec: placement.OverrideSnapshotSpec{
					OverrideSpec: runtime.RawExtension{Raw: version.Spec}, OverrideHash: []byte(events.Sum(version.Spec)),
				}}
			},
		})
	}
	return views
}
