package status

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// objectReports turns a member's outcome into KubeFleet's lists of objects.
type objectReports struct {
	revision *state.Revision
	target   *state.Target
	// details is how many more objects and fields may be listed.
	details *int
}

func take[T any](list []T, budget *int) []T {
	list = list[:min(len(list), *budget)]
	*budget -= len(list)
	return list
}

func (r objectReports) fill(entry *placement.ClusterStatus) {
	outcome, observed := r.target.Outcome, metav1.NewTime(r.target.Since)
	for _, problem := range take(outcome.Problems, r.details) {
		if r.target.AwaitsAdoption() && slices.ContainsFunc(outcome.Diffs, func(d events.ObjectDiff) bool { return d.Key == problem.Key }) {
			continue // It waits for its turn, and is listed with its differences.
		}
		kind := placement.StepApplied
		if problem.Lingers() {
			kind = "Removed"
		} else if problem.Applied {
			kind = placement.StepAvailable
		}
		entry.FailedPlacements = append(entry.FailedPlacements, placement.FailedPlacement{
			ResourceIdentifier: r.identify(problem.Key, problem.Version),
			Condition:          display.Condition(kind, metav1.ConditionFalse, problem.Reason, clip(problem.Message, maxDetail), 0, r.target.Since),
		})
	}
	for _, drift := range take(outcome.Drifts, r.details) {
		entry.DriftedPlacements = append(entry.DriftedPlacements, placement.DriftedPlacement{
			ResourceIdentifier: r.identify(drift.Key, drift.Version), ObservationTime: observed,
			TargetClusterObservedGeneration: ptr.Deref(drift.Generation, 0),
			FirstDriftedObservedTime:        r.firstSeen(drift), ObservedDrifts: r.fields(drift),
		})
	}
	for _, diff := range take(outcome.Diffs, r.details) {
		entry.DiffedPlacements = append(entry.DiffedPlacements, placement.DiffedPlacement{
			ResourceIdentifier: r.identify(diff.Key, diff.Version), ObservationTime: observed,
			TargetClusterObservedGeneration: diff.Generation,
			FirstDiffedObservedTime:         r.firstSeen(diff), ObservedDiffs: r.fields(diff),
		})
	}
}

func (r objectReports) identify(key events.Key, version string) placement.ResourceIdentifier {
	id := identifier(key, version)
	if ref, _ := r.revision.Find(key); ref.Envelope != "" {
		id.Envelope = &placement.EnvelopeIdentifier{Name: ref.Envelope.Name(), Namespace: ref.Envelope.Namespace(), Type: ref.Envelope.Kind()}
	}
	return id
}

func (r objectReports) firstSeen(diff events.ObjectDiff) metav1.Time {
	if diff.Since.IsZero() {
		return metav1.NewTime(r.target.Since)
	}
	return metav1.NewTime(diff.Since)
}

func (r objectReports) fields(diff events.ObjectDiff) (list []placement.PatchDetail) {
	for _, field := range take(diff.Fields, r.details) {
		list = append(list, placement.PatchDetail{Path: clip(field.Path, maxDetail), ValueInHub: clip(field.Hub, maxDetail), ValueInMember: clip(field.Member, maxDetail)})
	}
	return list
}
