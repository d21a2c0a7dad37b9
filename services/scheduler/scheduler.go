// Package scheduler decides where a placement goes and how its replicas are divided, and judges evictions.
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
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

const name = "scheduler"

// Decider is the scheduler. Its keys are placement ids.
var Decider = decide.Decider{Name: name, All: all, Keys: keys, Decide: decideFor}

// recountPeriod is the least time between decisions that differ only in their rejections.
const recountPeriod = 5 * time.Second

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
	// Each of these builds on those before it, so only the first that has news is recorded.
	if scheduled := r.event(); r.isNews(scheduled) {
		r.result.Events = []events.Data{scheduled}
		if p.RebalancePending() {
			r.result.Cause = p.Rebalance.Seq
		} else if p.SchedulePending() {
			r.result.Cause = written
		}
	} else if requested := r.rebalanceForArrivals(); requested != nil {
		r.result.Events = []events.Data{requested}
	} else if divided := r.divide(); divided != nil {
		r.result.Events, r.result.Cause = []events.Data{divided}, p.Dividing.Asked
	} else {
		eviction := judgeEviction(s, id)
		r.result.Events, r.result.Cause = eviction.Events, eviction.Cause
	}
	return r.result
}

// isNews reports whether the log lacks something that the decision says.
func (r *round) isNews(d *events.Scheduled) bool {
	recorded := r.p.Schedule
	if r.p.SchedulePending() || r.lapped || len(d.Picked)+len(d.Removed) > 0 || d.Wanted != recorded.Wanted {
		return true
	}
	if awaitsAPIs(d.Rejected) != awaitsAPIs(recorded.Rejected) {
		return true
	}
	// Otherwise the reasons are kept current only where they explain a shortfall.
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
