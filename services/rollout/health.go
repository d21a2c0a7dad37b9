package rollout

import (
	"cmp"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
)

// member says how a cluster stands with the release that it has. A report
// names its release, so one about any earlier release is not seen here.
func (pl *plan) member(cluster string, period time.Duration) stage.Member {
	t := pl.p.Targets[cluster]
	m := stage.Member{Name: cluster, Standing: stage.Busy, Offline: !pl.s.Clusters[cluster].Reachable()}
	switch trusted := t.Since.Add(period); {
	case failed(t):
		m.Standing, m.Why = stage.Failed, trouble(t)
	case t.Phase() == events.PhaseApplied:
		m.Why = trouble(t)
	case t.Phase() == events.PhaseAvailable && t.Outcome.Untracked && pl.now.Before(trusted):
		m.Why, m.Until = "the health of some objects cannot be told", trusted
	case t.Up():
		m.Standing = stage.Done
	}
	return m
}

func failed(t *state.Target) bool {
	switch t.Phase() {
	case events.PhaseApplyFailed, events.PhaseDegraded, events.PhaseDiffFailed, events.PhaseRefused:
		return true
	}
	return false
}

// serving reports whether updating or leaving the cluster would take something
// down. One that was only sent new settings still serves until it says otherwise.
func (pl *plan) serving(t *state.Target) bool {
	return t.Up() || t.Released() && t.Outcome == nil && t.Release == pl.r.Resent
}

// trouble says in a line why a cluster is not available.
func trouble(t *state.Target) string {
	switch outcome := t.Outcome; {
	case outcome == nil:
		return "no report yet"
	case outcome.Message != "":
		return outcome.Message
	case len(outcome.Problems) > 0:
		return string(outcome.Problems[0].Key) + ": " + cmp.Or(outcome.Problems[0].Message, outcome.Problems[0].Reason)
	case outcome.Phase == events.PhaseApplied:
		return "still starting"
	default:
		return string(outcome.Phase)
	}
}
