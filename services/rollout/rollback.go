package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stopwatch"
)

const defaultDeadline = 10 * time.Minute

// judge rolls back a rolling update, or the active run, if it has failed. It
// reports whether it did.
func (pl *plan) judge(policy *placement.AutoRollback, run *state.Run) bool {
	good, found := pl.r.LastGood()
	if policy == nil || !found || pl.r.Rollback != nil || pl.r.Paused != nil || len(pl.r.Updated) == 0 {
		return false
	}
	deadline := defaultDeadline
	if seconds := policy.ProgressDeadlineSeconds; seconds != nil {
		deadline = time.Duration(*seconds) * time.Second
	}
	from, reason := pl.p.Newest().Index, pl.failure(policy, deadline, run)
	if run != nil {
		if from = run.Revision; reason == "" {
			reason = pl.breach(run, deadline)
		}
	}
	if reason == "" {
		return false
	}
	pl.emit(&events.RolledBack{PlacementRef: pl.p.Ref(), Edition: pl.r.Edition, From: from, To: good, Automatic: true, Reason: reason})
	return true
}

// failure says how the updated clusters have failed, if they have.
func (pl *plan) failure(policy *placement.AutoRollback, deadline time.Duration, run *state.Run) string {
	var failing, overdue []string
	for cluster, update := range pl.r.Updated {
		t := pl.p.Targets[cluster]
		if t == nil || !t.Scheduled() || !pl.onTrial(cluster, run) || t.Variant == update.Before || !pl.s.Clusters[cluster].Reachable() {
			continue
		}
		if failed(t) {
			failing = append(failing, cluster)
		}
		if !update.Down.IsZero() && pl.due(update.Down.Add(deadline)) {
			overdue = append(overdue, cluster)
		}
	}
	switch {
	case policy.FailureThreshold != nil && len(failing) > 0 && len(failing) >= scaled(policy.FailureThreshold, len(pl.p.Scheduled())):
		return fmt.Sprintf("it failed on %s: %s", some(failing), trouble(pl.p.Targets[slices.Min(failing)]))
	case len(overdue) > 0:
		return fmt.Sprintf("it was not available within %s on %s: %s", deadline, some(overdue), trouble(pl.p.Targets[slices.Min(overdue)]))
	}
	return ""
}

// onTrial reports whether a cluster has what is being rolled out, so that the
// failure of an earlier attempt does not count against its fix.
func (pl *plan) onTrial(cluster string, run *state.Run) bool {
	t := pl.p.Targets[cluster]
	if run == nil {
		return t.Released() && t.Variant == pl.p.Newest().Rendered[cluster]
	}
	return t.Released() && run.Members[cluster] != nil && t.Variant == run.Members[cluster].Variant
}

// breach names a metric gate that has been breached for the whole deadline.
// No data holds a stage, but says nothing against the revision.
func (pl *plan) breach(run *state.Run, deadline time.Duration) string {
	readings := run.Progress.At(run.Progress.Current()).Metrics
	for _, gate := range state.SortedKeys(readings) {
		if reading := readings[gate]; reading.Verdict == events.MetricBreached && pl.due(reading.Since.Add(deadline)) {
			return fmt.Sprintf("metric %s was breached for %s: %s", gate, deadline, reading.Message)
		}
	}
	return ""
}

// due reports whether a deadline has passed, and otherwise asks to be woken for it.
func (pl *plan) due(deadline time.Time) bool {
	if listening := pl.s.History.Listening; !listening.IsZero() && deadline.Before(listening.Add(stopwatch.ReconnectGrace)) {
		deadline = listening.Add(stopwatch.ReconnectGrace)
	}
	pl.wakeBy(deadline)
	return !pl.now.Before(deadline)
}

// WantedRevision returns the revision that the user wants on the clusters: the
// newest, unless they have since asked for an older one by an undo or a run. An
// automatic rollback does not change it, so a wait for an edit that failed never
// ends on the older revision's health. It is nil before the first revision.
func WantedRevision(s *state.State, p *state.Placement) *state.Revision {
	r := s.Rollouts.Of(p.ID)
	if back := r.Rollback; back != nil {
		if !back.Automatic && back.Edition == r.Edition {
			return p.Revision(back.To)
		}
		return p.Newest()
	}
	run := s.Rollouts.Runs[r.Active]
	if run == nil {
		run = s.Rollouts.Runs[r.Last]
	}
	if run != nil && run.Edition == r.Edition {
		return p.Revision(run.Revision)
	}
	return p.Newest()
}
