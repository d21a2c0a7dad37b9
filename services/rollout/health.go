package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/internal/gates/stopwatch"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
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

// waits say how long an updated cluster is watched before it is trusted.
type waits struct {
	// untracked is for objects whose health cannot be told, and minHealthy for pods that have been replaced.
	untracked, minHealthy time.Duration
}

const defaultMinHealthy = 30 * time.Second

func seconds(n *int32, otherwise time.Duration) time.Duration {
	if n == nil {
		return otherwise
	}
	return time.Duration(*n) * time.Second
}

// period returns the waits of a rolling update or, under staged runs, of the last run that succeeded.
func (rd *round) period() waits {
	if run := facts.Of(rd.s).Runs[rd.r.Last]; run != nil {
		return runPeriod(run)
	}
	spec := cmp.Or(rd.p.Spec.Strategy.RollingUpdate, &placement.RollingUpdate{})
	return waits{seconds(spec.UnavailablePeriodSeconds, time.Minute), seconds(spec.MinHealthySeconds, defaultMinHealthy)}
}

func runPeriod(run *facts.Run) waits {
	return waits{seconds(&run.Strategy.UnavailablePeriodSeconds, 0), seconds(run.Strategy.MinHealthySeconds, defaultMinHealthy)}
}

// member describes a cluster to the stage engine. One that is available is done only once it is trusted.
func (rd *round) member(cluster string, w waits) stage.Member {
	t := rd.p.Targets[cluster]
	m := stage.Member{Name: cluster, State: Assess(t), Offline: !rd.s.Clusters[cluster].Reachable(), Since: t.Since}
	if m.State == stage.Failed || t.Phase() == events.PhaseApplied {
		m.Why = rd.trouble(cluster)
	} else if t.Phase() == events.PhaseAvailable {
		if wait := rd.distrust(cluster, t, w); wait.Why != "" {
			m.State, m.Why, m.Until = stage.Busy, wait.Why, wait.Until
		}
	}
	return m
}

// distrust says why it is too early to go by a cluster's report, if it is.
func (rd *round) distrust(cluster string, t *state.Target, w waits) stage.Obstacle {
	if trusted := t.Since.Add(w.untracked); t.Outcome.Untracked && rd.now.Before(trusted) {
		return stage.Obstacle{Why: "the health of some objects cannot be told", Until: trusted}
	}
	if proven := rd.podsProven(cluster, w); rd.now.Before(proven) {
		return stage.Obstacle{Why: "its new pods must stay up for " + w.minHealthy.String(), Until: proven}
	}
	return stage.Obstacle{}
}

// podsProven returns when a cluster's replaced pods will have been up for long enough, or zero
// if nothing waits for them. A release that replaced none only finishes the wait of an earlier one.
func (rd *round) podsProven(cluster string, w waits) time.Time {
	h := rd.r.HealthOn(cluster)
	if w.minHealthy == 0 || h.Steady.IsZero() || !h.JustReplaced && h.Longest >= w.minHealthy {
		return time.Time{}
	}
	proven := h.Steady.Add(w.minHealthy)
	// A hub that was away has not seen the pods, so the cluster first gets time to report.
	if heard := rd.s.Listening.Add(min(stopwatch.ReconnectGrace, w.minHealthy)); rd.r.Updated[cluster] != nil && heard.After(proven) {
		return heard
	}
	return proven
}

// serving reports whether updating or leaving the cluster would take something
// down. One that was only sent new settings still serves until it says otherwise.
func (rd *round) serving(t *state.Target) bool {
	return t.Up() || t.Released() && t.Outcome == nil && t.Release == rd.r.Resent
}

// trouble says in a line why a cluster is not available. An object that has long been
// stuck must not hide one that newer content has broken.
func (rd *round) trouble(cluster string) string {
	t, newest := rd.p.Targets[cluster], rd.newestFault(cluster)
	if t.Outcome == nil {
		return "no report yet"
	}
	faults := rd.r.HealthOn(cluster).Faults
	if i := slices.IndexFunc(t.Outcome.Problems, func(p events.Problem) bool { return faults[p.Key].Aim == newest }); i > 0 {
		return Explain(&events.Outcome{Problems: slices.Concat(t.Outcome.Problems[i:], t.Outcome.Problems[:i])})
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
