package status

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/rollout"
	rolloutfacts "github.com/pennant-fleet/pennant/services/rollout/facts"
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
	// RolledBack means that the cluster is available, on the revision that a rollback returned it to.
	RolledBack Health = "RolledBack"
	// Differs means that the placement only compares, and has found differences.
	Differs   Health = "Differs"
	Available Health = "Available"
)

// Healths lists them from the most troubled.
var Healths = []Health{Failed, Held, Stale, Waiting, Progressing, RolledBack, Differs, Available}

// Ranked is Healths with those of deleted placements.
var Ranked = slices.Insert(slices.Clone(Healths), len(Healths)-1, Removing, Kept)

// Compare orders the more troubled first.
func (h Health) Compare(other Health) int {
	return cmp.Compare(slices.Index(Ranked, h), slices.Index(Ranked, other))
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
	rollback *rolloutfacts.Rollback
	// obstacle is worked out when first needed.
	obstacle func() string
}

func newJudge(s *state.State, p *state.Placement) *judge {
	return &judge{
		s: s, p: p, wanted: rollout.WantedRevision(s, p), pending: p.Pending() || p.SettingsPending(),
		rollback: rolloutfacts.Of(s).For(p.ID).Rollback, obstacle: sync.OnceValue(func() string { return Obstacle(s, p) }),
	}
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
	st := Standing{Cluster: c.Name, Revision: -1, Since: display.Later(t.Picked, display.Later(t.ReleasedAt, t.Since))}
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
	st.Since = display.Later(st.Since, c.Lost)
	return st.at(st.stop, st.status, Stale, "stale: the cluster has been silent since "+c.Lost.Format(time.RFC3339))
}

func (j *judge) progress(st Standing, t *state.Target) Standing {
	p := j.p
	if j.pending || j.wanted == nil {
		st.Since = display.Later(p.Written, display.Later(p.Selection.Time, p.Rendering.Time))
		if p.SettingsPending() {
			return st.at(rolloutStarted, metav1.ConditionUnknown, Progressing, j.obstacle())
		}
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
		st.Since = display.Later(st.Since, p.Rendering.Time)
		if j.rollback != nil && st.Revision == j.rollback.To && t.Up() {
			return st.at(rolloutStarted, metav1.ConditionFalse, RolledBack, fmt.Sprintf("available on revision %d; %s", st.Revision, j.rollback.Describe()))
		}
		return st.at(rolloutStarted, metav1.ConditionFalse, Waiting, j.obstacle())
	}
	if t.Interim != nil {
		return st.at(rolloutStarted, metav1.ConditionFalse, Waiting, "it has yet to get the new applyStrategy; "+j.obstacle())
	}
	if t.AwaitsAdoption() {
		return st.at(applied, metav1.ConditionUnknown, Waiting, fmt.Sprintf("%s%s exists and differs, and is overwritten in the cluster's turn; %s",
			t.Outcome.Diffs[0].Key, prose.AndMore(len(t.Outcome.Diffs)-1), j.obstacle()))
	}
	// A failure of the cluster's own says more than that its replicas are about to move.
	if p.AwaitsShares(st.Cluster) && rollout.Assess(t) != stage.Failed {
		st.Since = display.Later(st.Since, p.Dividing.Time)
		return st.at(rolloutStarted, metav1.ConditionFalse, Waiting, "it has yet to get its new share; "+j.obstacle())
	}
	return reported(st, p, t)
}

var healthOf = map[stage.MemberState]Health{stage.Done: Available, stage.Busy: Progressing, stage.Failed: Failed}

// stops holds the first condition that is False for each phase that has one.
var stops = map[events.Phase]step{
	events.PhaseRefused: synchronized, events.PhaseApplyFailed: applied, events.PhaseDiffFailed: diffReported,
	events.PhaseApplied: available, events.PhaseDegraded: available,
}

// reported fills in the standing of a cluster that has the wanted revision.
func reported(st Standing, p *state.Placement, t *state.Target) Standing {
	health := healthOf[rollout.Assess(t)]
	if held, found := t.Outcome.AwaitedSharer(); found && health == Available {
		return st.at(applied, metav1.ConditionUnknown, Waiting, string(held.Key)+": "+held.Message)
	}
	if health == Available {
		if t.Phase() == events.PhaseDiffReported && len(t.Outcome.Diffs) > 0 {
			health = Differs
		}
		return st.at(done, metav1.ConditionTrue, health, rollout.Explain(t.Outcome))
	}
	if stop, stopped := stops[t.Phase()]; stopped {
		return st.at(stop, metav1.ConditionFalse, health, rollout.Explain(t.Outcome))
	}
	next := applied
	if reportsDiff(p) {
		next = diffReported
	}
	return st.at(next, metav1.ConditionUnknown, health, "released; waiting for the member's report")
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

// Obstacle says what keeps the rollout from releasing to more clusters.
func Obstacle(s *state.State, p *state.Placement) string {
	return cmp.Or(rollout.Obstacle(s, p, s.Time).String(), "waiting for its turn in the rollout")
}
