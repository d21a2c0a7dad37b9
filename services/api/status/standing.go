package status

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Health is one word for how a placement stands, on a cluster or on all.
type Health string

// The healths.
const (
	Failed Health = "Failed"
	// Held means that the cluster knows events that this hub does not.
	Held Health = "Held"
	// Stale means that the cluster is silent, so nothing is known.
	Stale Health = "Stale"
	// Waiting means that the wanted revision has not been released.
	Waiting     Health = "Waiting"
	Progressing Health = "Progressing"
	Available   Health = "Available"
)

// Healths lists them from the most troubled.
var Healths = []Health{Failed, Held, Stale, Waiting, Progressing, Available}

// Compare orders the more troubled first.
func (h Health) Compare(other Health) int {
	return cmp.Compare(slices.Index(Healths, h), slices.Index(Healths, other))
}

// step is a place in the chain of a placement's conditions.
type step int

const (
	rolloutStarted step = iota
	overridden
	synchronized
	applied
	available
	diffReported
	// done is past every step.
	done
)

// Standing is how a placement stands on one cluster.
type Standing struct {
	Cluster string `json:"cluster"`
	Health  Health `json:"health"`
	// Revision is the one released to the cluster, or -1.
	Revision int       `json:"revision"`
	Message  string    `json:"message,omitempty"`
	Since    time.Time `json:"since"`

	// stop is the first step that is not True, and status what it is instead.
	stop   step
	status metav1.ConditionStatus
}

func (st Standing) at(stop step, status metav1.ConditionStatus, health Health, message string) Standing {
	st.stop, st.status, st.Health, st.Message = stop, status, health, clip(message, maxMessage)
	return st
}

// judge holds what all of a placement's clusters are judged against.
type judge struct {
	s      *state.State
	p      *state.Placement
	wanted *state.Revision
	// pending is set while the hub is still working out what to send.
	pending  bool
	obstacle string
}

func newJudge(s *state.State, p *state.Placement) *judge {
	return &judge{s: s, p: p, wanted: WantedRevision(s, p), pending: p.Pending() || p.SettingsPending()}
}

// Standings returns how p stands on each scheduled cluster, troubled ones first.
func Standings(s *state.State, p *state.Placement) []Standing {
	standings := unsortedStandings(s, p)
	slices.SortFunc(standings, Standing.compare)
	return standings
}

func unsortedStandings(s *state.State, p *state.Placement) []Standing {
	j, standings := newJudge(s, p), make([]Standing, 0, len(p.Targets))
	for name, target := range p.Targets {
		if target.Scheduled() {
			standings = append(standings, j.standing(s.Clusters[name], target))
		}
	}
	return standings
}

func (st Standing) compare(other Standing) int {
	if st.Health != other.Health {
		return st.Health.Compare(other.Health)
	}
	return cmp.Compare(st.Cluster, other.Cluster)
}

func (j *judge) standing(c *state.Cluster, t *state.Target) Standing {
	st := Standing{Cluster: c.Name, Revision: -1, Since: later(t.Picked, later(t.ReleasedAt, t.Since))}
	if variant := j.p.Variants[t.Variant]; variant != nil {
		st.Revision = variant.Revision
	}
	st = j.progress(st, t)
	if c.Reachable() {
		return st
	}
	// What a silent cluster last said no longer counts as health.
	if st.stop == done {
		st.stop, st.status = lastStep(j.p), metav1.ConditionUnknown
	}
	if c.Held {
		return st.at(st.stop, st.status, Held, "the cluster is held, since it knows events that this hub does not; see pennant resume")
	}
	if skew := c.Concerns[events.ConcernSkew]; skew != "" {
		return st.at(st.stop, st.status, Stale, skew)
	}
	st.Since = later(st.Since, c.Lost)
	return st.at(st.stop, st.status, Stale, "stale: the cluster has been silent since "+c.Lost.Format(time.RFC3339))
}

func (j *judge) progress(st Standing, t *state.Target) Standing {
	p := j.p
	if j.pending || j.wanted == nil {
		st.Since = later(p.Written, later(p.Selection.Time, p.Rendering.Time))
		return st.at(rolloutStarted, metav1.ConditionUnknown, Progressing, "the hub is working out the latest change")
	}
	if p.Invalid != "" {
		return st.at(rolloutStarted, metav1.ConditionFalse, Waiting, "the resource selectors are invalid")
	}
	if failure, failed := j.wanted.Failures[st.Cluster]; failed {
		st.Since = p.Rendering.Time
		return st.at(overridden, metav1.ConditionFalse, Failed, failure)
	}
	// An older revision that was asked for keeps the overrides that it went out with.
	if st.Revision != j.wanted.Index || j.wanted == p.Newest() && t.Variant != j.wanted.Rendered[st.Cluster] {
		if j.obstacle == "" {
			j.obstacle = Obstacle(j.s, p)
		}
		st.Since = later(st.Since, p.Rendering.Time)
		return st.at(rolloutStarted, metav1.ConditionFalse, Waiting, j.obstacle)
	}
	return reported(st, p, t)
}

func reported(st Standing, p *state.Placement, t *state.Target) Standing {
	switch t.Phase() {
	case events.PhaseAvailable, events.PhaseDiffReported:
		return st.at(done, metav1.ConditionTrue, Available, explain(t.Outcome))
	case events.PhaseApplied:
		return st.at(available, metav1.ConditionFalse, Progressing, explain(t.Outcome))
	case events.PhaseDegraded:
		return st.at(available, metav1.ConditionFalse, Failed, explain(t.Outcome))
	case events.PhaseApplyFailed:
		return st.at(applied, metav1.ConditionFalse, Failed, explain(t.Outcome))
	case events.PhaseDiffFailed:
		return st.at(diffReported, metav1.ConditionFalse, Failed, explain(t.Outcome))
	case events.PhaseRefused:
		return st.at(synchronized, metav1.ConditionFalse, Failed, explain(t.Outcome))
	}
	next := applied
	if reportsDiff(p) {
		next = diffReported
	}
	return st.at(next, metav1.ConditionUnknown, Progressing, "released; waiting for the member's report")
}

// explain puts an outcome in one line: its message, or its first problem.
func explain(outcome *events.Outcome) string {
	switch {
	case outcome.Message != "":
		return outcome.Message
	case len(outcome.Problems) > 0:
		first := outcome.Problems[0]
		return string(first.Key) + ": " + cmp.Or(first.Message, first.Reason) + andMore(len(outcome.Problems)-1)
	case len(outcome.Diffs) > 0:
		return string(outcome.Diffs[0].Key) + " differs" + andMore(len(outcome.Diffs)-1)
	}
	return ""
}

func andMore(n int) string {
	if n <= 0 {
		return ""
	}
	return " (and " + strconv.Itoa(n) + " more)"
}

func reportsDiff(p *state.Placement) bool {
	return p.WantedSettings().Apply.Type == placement.ReportDiff
}

func lastStep(p *state.Placement) step {
	if reportsDiff(p) {
		return diffReported
	}
	return available
}
