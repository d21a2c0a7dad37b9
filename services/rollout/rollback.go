package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/internal/gates/stopwatch"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

const (
	defaultDeadline = 10 * time.Minute
	// passingError is how long an object may fail to apply before that counts as a
	// failure of the revision. A webhook that restarts refuses good objects too.
	passingError = 30 * time.Second
)

// judge rolls back a rolling update, or a run, if it has failed. It reports whether it did.
func (rd *round) judge(policy *placement.AutoRollback, run *facts.Run) bool {
	if policy == nil || rd.r.Rollback != nil || rd.r.Paused != nil {
		return false
	}
	good, updated := rd.standing()
	if len(good) == 0 || len(updated) == 0 {
		return false
	}
	deadline := seconds(policy.ProgressDeadlineSeconds, defaultDeadline)
	from, reason := rd.p.Newest().Index, rd.failure(policy, deadline, run, updated)
	if run != nil {
		from = run.Revision
		if reason == "" {
			reason = rd.breach(run, deadline)
		}
	}
	if reason == "" {
		return false
	}
	rd.emit(&events.RolledBack{PlacementRef: rd.p.Ref(), Edition: rd.r.Edition, From: from, To: good[len(good)-1], Automatic: true, Reason: reason})
	return true
}

// failure says how the updated clusters have failed, if they have.
func (rd *round) failure(policy *placement.AutoRollback, deadline time.Duration, run *facts.Run, updated map[string]*facts.Update) string {
	var failing, overdue []string
	for cluster, update := range updated {
		t := rd.p.Targets[cluster]
		if t == nil || !t.Scheduled() || t.AwaitsAdoption() || !rd.onTrial(cluster, run) || t.Variant == update.Before || !rd.s.Clusters[cluster].Reachable() {
			continue
		}
		failed, down := rd.blame(cluster, t, update)
		if failed {
			failing = append(failing, cluster)
		}
		if !down.IsZero() && rd.due(down.Add(deadline)) {
			overdue = append(overdue, cluster)
		}
	}
	switch {
	case policy.FailureThreshold != nil && len(failing) > 0 && len(failing) >= scaled(policy.FailureThreshold, len(rd.p.Scheduled())):
		return fmt.Sprintf("it failed on %s: %s", some(failing), rd.trouble(slices.Min(failing)))
	case len(overdue) > 0:
		return fmt.Sprintf("it was not available within %s on %s: %s", deadline, some(overdue), rd.trouble(slices.Min(overdue)))
	}
	return ""
}

// blame says whether an update has failed on a cluster, and since when it has kept the cluster
// unavailable. An object that was broken on the good revision too is not its doing.
func (rd *round) blame(cluster string, t *state.Target, update *facts.Update) (failed bool, down time.Time) {
	faults := rd.r.HealthOn(cluster).Faults
	if len(faults) == 0 || t.Outcome == nil {
		return false, update.Down
	}
	for _, fault := range faults {
		// An object that had failed before this release gets the time until the deadline to recover.
		anew := fault.Release == t.Release
		if update.Before != "" && fault.Aim <= rd.r.Sent[update.Before] && (!anew || fault.Phase != events.PhaseApplyFailed) {
			continue
		}
		if down.IsZero() || fault.Since.Before(down) {
			down = fault.Since
		}
		switch {
		case Assess(t) != stage.Failed || fault.Phase == events.PhaseApplied:
		case fault.Phase == events.PhaseApplyFailed:
			failed = rd.due(later(t.Since, fault.Since).Add(passingError)) || failed
		default:
			failed = failed || anew
		}
	}
	if down.IsZero() {
		return false, down
	}
	return failed, later(down, update.Down)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// onTrial reports whether a cluster has what is being rolled out, so that the
// failure of an earlier attempt does not count against its fix.
func (rd *round) onTrial(cluster string, run *facts.Run) bool {
	t := rd.p.Targets[cluster]
	if run == nil {
		return t.Released() && t.Variant == rd.p.Newest().Rendered[cluster]
	}
	return t.Released() && run.Members[cluster] != nil && t.Variant == run.Members[cluster].Variant
}

// breach names a metric gate that has been breached for the whole deadline.
// No data holds a stage, but says nothing against the revision.
func (rd *round) breach(run *facts.Run, deadline time.Duration) string {
	readings := run.Progress.At(run.Progress.Current()).Metrics
	for _, gate := range state.SortedKeys(readings) {
		if reading := readings[gate]; reading.Verdict == events.MetricBreached && rd.due(reading.Since.Add(deadline)) {
			return fmt.Sprintf("metric %s was breached for %s: %s", gate, deadline, reading.Message)
		}
	}
	return ""
}

// due reports whether a deadline has passed, and otherwise asks to be woken for it.
func (rd *round) due(deadline time.Time) bool {
	if listening := rd.s.Listening; !listening.IsZero() && deadline.Before(listening.Add(stopwatch.ReconnectGrace)) {
		deadline = listening.Add(stopwatch.ReconnectGrace)
	}
	rd.wakeBy(deadline)
	return !rd.now.Before(deadline)
}

// WantedRevision returns the revision that the user wants on the clusters: the
// newest, unless they have since asked for an older one by an undo or a run. An
// automatic rollback does not change it, so a wait for an edit that failed never
// ends on the older revision's health. It is nil before the first revision.
func WantedRevision(s *state.State, p *state.Placement) *state.Revision {
	r := facts.Of(s).For(p.ID)
	if back := r.Rollback; back != nil {
		if !back.Automatic && !back.Renewed && back.Edition == r.Edition {
			return p.Revision(back.To)
		}
		return p.Newest()
	}
	run := facts.Of(s).Runs[r.Active]
	if run == nil {
		run = facts.Of(s).Runs[r.Last]
	}
	if run != nil && run.Edition == r.Edition {
		return p.Revision(run.Revision)
	}
	return p.Newest()
}
