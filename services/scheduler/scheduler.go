// Package scheduler decides where a placement goes, and judges evictions.
//
// A cluster that has been picked stays picked until the policy changes, fewer
// clusters are wanted, or it is evicted or failed over. New clusters pass a list
// of filters, each of which gives its reason, and are then ranked.
package scheduler

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/decide"
	"github.com/pennant-fleet/pennant/services/internal/state"
)

// Decider is the scheduler. Its keys are placement ids.
var Decider = decide.Decider{Name: "scheduler", All: all, Keys: keys, Decide: decideFor}

// recountPeriod is the least time between decisions that differ only in their rejections.
const recountPeriod = 5 * time.Second

func all(s *state.State) []string {
	// An eviction may name a placement that does not exist.
	return append(decide.AllPlacements(s), evictedPlacements(s)...)
}

func keys(s *state.State, change *state.Change) []string {
	ids := decide.ChangedPlacements(change,
		state.SpecChanged|state.LivenessChanged|state.SelectionAnswered|state.ScheduleChanged|state.RenderAsked)
	ids = append(ids, evictedPlacements(s)...)
	if len(change.Clusters) == 0 {
		return ids
	}
	changed := make([]*state.Cluster, 0, len(change.Clusters))
	for name := range change.Clusters {
		if c := s.Clusters[name]; c != nil && c.Reachable() {
			changed = append(changed, c)
		}
	}
	for id, p := range s.Placements {
		if mayGain(p, changed) {
			ids = append(ids, string(id))
		}
	}
	return ids
}

// mayGain reports whether a change to the fleet may give a placement a cluster,
// or another reason why it lacks one. It does not look at the whole fleet.
func mayGain(p *state.Placement, changed []*state.Cluster) bool {
	if wanted, bounded := p.Spec.Policy.Wanted(); bounded {
		return len(p.Targets) < wanted || len(p.Schedule.Rejected) > 0
	}
	if p.Schedule.Wanted == 0 {
		return true
	}
	if len(changed) == 0 {
		return false
	}
	required := newRequired(p.Spec.Policy)
	return slices.ContainsFunc(changed, func(c *state.Cluster) bool {
		target := p.Targets[c.Name]
		return (target == nil || !target.Scheduled()) && required.matches(c)
	})
}

func decideFor(s *state.State, key string, now time.Time) decide.Result {
	id := events.PlacementID(key)
	p := s.Placements[id]
	if p == nil {
		return judgeEviction(s, id)
	}
	// What is selected bears on where it can go, so the selector speaks first.
	written := s.Objects[id.Key()].Seq
	if p.SchedulePending() && p.Selection.Pending() && p.Selection.Answered < written {
		return decide.Result{}
	}
	r := newRound(s, p, now)
	r.run()
	if scheduled := r.event(); !r.isNews(scheduled) {
		eviction := judgeEviction(s, id)
		r.result.Events, r.result.Cause = eviction.Events, eviction.Cause
	} else if r.result.Events = []events.Data{scheduled}; p.SchedulePending() {
		r.result.Cause = written
	}
	return r.result
}

// isNews reports whether the log lacks something that the decision says.
func (r *round) isNews(d *events.Scheduled) bool {
	recorded := r.p.Schedule
	if r.p.SchedulePending() || len(d.Picked)+len(d.Removed) > 0 || d.Wanted != recorded.Wanted {
		return true
	}
	// The reasons are kept current only where they explain a shortfall.
	if r.policy.Type() == placement.PickAll && d.Wanted > 0 || slices.Equal(d.Rejected, recorded.Rejected) {
		return false
	}
	// While a fleet changes, every short placement's counts do. Those can wait.
	if due := recorded.Time.Add(recountPeriod); r.now.Before(due) && len(d.Rejected) > 0 && len(recorded.Rejected) > 0 {
		r.result.WakeBy(due)
		return false
	}
	return true
}
