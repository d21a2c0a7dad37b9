package status

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/scheduler"
)

// reasons holds KubeFleet's reason for each status of a condition.
type reasons struct{ ifTrue, ifFalse, ifUnknown string }

func (r reasons) of(status metav1.ConditionStatus) string {
	switch status {
	case metav1.ConditionTrue:
		return r.ifTrue
	case metav1.ConditionFalse:
		return r.ifFalse
	}
	return r.ifUnknown
}

var steps = [...]struct {
	name         string
	top, cluster reasons
	// passed says what a True condition means.
	passed string
}{
	rolloutStarted: {
		placement.StepRolloutStarted,
		reasons{"RolloutStarted", "RolloutNotStartedYet", "RolloutStartedUnknown"},
		reasons{"RolloutStarted", "RolloutNotStartedYet", "RolloutStartedUnknown"},
		"released",
	},
	overridden: {
		placement.StepOverridden,
		reasons{"OverriddenSucceeded", "OverriddenFailed", "OverriddenPending"},
		reasons{"OverriddenSucceeded", "OverriddenFailed", "OverriddenPending"},
		"rendered",
	},
	synchronized: {
		placement.StepWorkSynchronized,
		reasons{"WorkSynchronized", "WorkNotSynchronizedYet", "WorkSynchronizedUnknown"},
		reasons{"AllWorkSynced", "SyncWorkFailed", "WorkSynchronizedUnknown"},
		"in the member's stream",
	},
	applied: {
		placement.StepApplied,
		reasons{"ApplySucceeded", "ApplyFailed", "ApplyPending"},
		reasons{"AllWorkHaveBeenApplied", "NotAllWorkHaveBeenApplied", "ApplyPending"},
		"applied",
	},
	available: {
		placement.StepAvailable,
		reasons{"ResourceAvailable", "ResourceNotAvailableYet", "ResourceAvailableUnknown"},
		reasons{"AllWorkAreAvailable", "NotAllWorkAreAvailable", "ResourceAvailableUnknown"},
		"available",
	},
	diffReported: {
		placement.StepDiffReported,
		reasons{"DiffReportingCompleted", "DiffReportingIncompleteOrFailed", "DiffReportingPending"},
		reasons{"AllWorkHaveDiffReported", "NotAllWorkHaveDiffReported", "DiffReportingPending"},
		"compared",
	},
}

const noOverride = "NoOverrideSpecified"

// chain returns p's steps after Scheduled, through the one at which it stops.
func chain(p *state.Placement, stop step) (path []step) {
	all := []step{rolloutStarted, overridden, synchronized, applied, available}
	if reportsDiff(p) {
		all = []step{rolloutStarted, overridden, synchronized, diffReported}
	}
	for _, st := range all {
		if st <= stop {
			path = append(path, st)
		}
	}
	return path
}

func hasOverrides(p *state.Placement, cluster string) bool {
	variant := p.Variants[p.Targets[cluster].Variant]
	return variant != nil && len(variant.Overrides) > 0
}

// ClusterConditions returns KubeFleet's conditions for one of p's standings.
func ClusterConditions(p *state.Placement, st Standing) []metav1.Condition {
	target := p.Targets[st.Cluster]
	conditions := []metav1.Condition{
		display.Condition(placement.StepScheduled, metav1.ConditionTrue, "Scheduled", "picked", p.Generation, target.Picked),
	}
	for _, at := range chain(p, st.stop) {
		info := steps[at]
		c := display.Condition(info.name, metav1.ConditionTrue, info.cluster.ifTrue, info.passed, p.Generation, st.Since)
		switch {
		case at == st.stop:
			c.Status, c.Reason, c.Message = st.status, info.cluster.of(st.status), st.Message
		case at < applied && target.Released():
			c.LastTransitionTime = metav1.NewTime(target.ReleasedAt)
			if at == overridden && !hasOverrides(p, st.Cluster) {
				c.Reason = noOverride
			}
		case at == available && target.Outcome.Untracked:
			c.Reason, c.Message = "NotAllWorkAreAvailabilityTrackable", "applied; the health of some objects cannot be judged"
		}
		conditions = append(conditions, c)
	}
	return conditions
}

// worst returns the standing that stops the chain first, and how many stop at
// that step. Unknown outweighs False. The order of the standings does not matter.
func worst(standings []Standing) (first Standing, count int) {
	first.stop = done
	for _, st := range standings {
		if st.stop < first.stop {
			first, count = st, 0
		}
		if st.stop == first.stop {
			count++
			if st.status == first.status && st.compare(first) < 0 || st.status != first.status && st.status == metav1.ConditionUnknown {
				first = st
			}
		}
	}
	return first, count
}

// conditions returns p's top-level conditions, by their bare step names.
func conditions(s *state.State, p *state.Placement, standings []Standing) []metav1.Condition {
	list := []metav1.Condition{scheduler.Condition(s, p, len(standings))}
	if p.Invalid != "" && !p.Selection.Pending() || p.SchedulePending() {
		return list
	}
	if len(p.Unmatched) > 0 && !p.Selection.Pending() {
		list = append(list, display.Condition("ResourcesSelected", metav1.ConditionFalse, "SelectorMatchesNothing",
			strings.Join(p.Unmatched, "; "), p.Generation, p.Selection.Time))
	}
	if missing := p.MissingDependencies(); len(missing) > 0 {
		list = append(list, display.Condition("DependenciesFound", metav1.ConditionFalse, "DependencyMissing",
			strings.Join(missing, "; "), p.Generation, p.Selection.Time))
	}
	wanted := rollout.WantedRevision(s, p)
	if wanted != nil {
		list = append(list, scheduler.DivisionCondition(s, p, wanted.Index)...)
	}
	if len(standings) == 0 {
		last := steps[lastStep(p)]
		return append(list, display.Condition(last.name, metav1.ConditionFalse, last.top.ifFalse, "no cluster is selected", p.Generation, p.Schedule.Time))
	}
	first, count := worst(standings)
	var since time.Time
	anyOverrides := false
	for _, st := range standings {
		since, anyOverrides = display.Later(since, st.Since), anyOverrides || hasOverrides(p, st.Cluster)
	}
	for _, at := range chain(p, first.stop) {
		info := steps[at]
		c := display.Condition(info.name, metav1.ConditionTrue, info.top.ifTrue,
			fmt.Sprintf("%s on %d of %[2]d clusters", info.passed, len(standings)), p.Generation, since)
		switch {
		case at == first.stop:
			c.Status, c.Reason = first.status, info.top.of(first.status)
			c.Message = fmt.Sprintf("%d of %d clusters; %s: %s", count, len(standings), first.Cluster, first.Message)
			if at == rolloutStarted && p.External() && !p.Pending() {
				c.Status, c.Reason = metav1.ConditionUnknown, "RolloutControlledByExternalController"
			}
		case at == overridden && !anyOverrides:
			c.Reason = noOverride
		case at == available && scheduler.Unplaced(p, wanted.Index) > 0:
			c.Status, c.Reason, c.Message = metav1.ConditionFalse, info.top.ifFalse, scheduler.DescribeShortfalls(s, p, wanted.Index)
		}
		list = append(list, c)
	}
	return list
}
