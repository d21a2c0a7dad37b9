package rollout

import (
	"cmp"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
)

// Assess says what a cluster has made of the release that it has. Rollouts and
// status both go by it. A report names its release, so a report about an earlier
// one is never seen here.
func Assess(t *state.Target) stage.MemberState {
	if t.AwaitsAdoption() {
		return stage.Busy
	}
	switch t.Phase() {
	case events.PhaseApplyFailed, events.PhaseDegraded, events.PhaseDiffFailed, events.PhaseRefused:
		return stage.Failed
	}
	if t.Up() {
		return stage.Done
	}
	return stage.Busy
}

// member describes a cluster to the stage engine. Objects whose health cannot be
// told count as available only once the period has passed.
func (rd *round) member(cluster string, period time.Duration) stage.Member {
	t := rd.p.Targets[cluster]
	m := stage.Member{Name: cluster, State: Assess(t), Offline: !rd.s.Clusters[cluster].Reachable()}
	switch trusted := t.Since.Add(period); {
	case m.State == stage.Failed || t.Phase() == events.PhaseApplied:
		m.Why = trouble(t)
	case t.Phase() == events.PhaseAvailable && t.Outcome.Untracked && rd.now.Before(trusted):
		m.State, m.Why, m.Until = stage.Busy, "the health of some objects cannot be told", trusted
	}
	return m
}

// serving reports whether updating or leaving the cluster would take something
// down. One that was only sent new settings still serves until it says otherwise.
func (rd *round) serving(t *state.Target) bool {
	return t.Up() || t.Released() && t.Outcome == nil && t.Release == rd.r.Resent
}

// trouble says in a line why a cluster is not available.
func trouble(t *state.Target) string {
	if t.Outcome == nil {
		return "no report yet"
	}
	if t.Phase() == events.PhaseApplied {
		return cmp.Or(Explain(t.Outcome), "still starting")
	}
	return cmp.Or(Explain(t.Outcome), string(t.Phase()))
}

// Explain puts an outcome in one line: its message, or its first problem.
func Explain(outcome *events.Outcome) string {
	switch {
	case outcome.Message != "":
		return outcome.Message
	case len(outcome.Problems) > 0:
		first := outcome.Problems[0]
		return string(first.Key) + ": " + cmp.Or(first.Message, first.Reason) + prose.AndMore(len(outcome.Problems)-1)
	case len(outcome.Diffs) > 0:
		return string(outcome.Diffs[0].Key) + " differs" + prose.AndMore(len(outcome.Diffs)-1)
	}
	return ""
}
