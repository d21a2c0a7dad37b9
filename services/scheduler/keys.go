package scheduler

import (
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/scheduler/facts"
)

func all(s *state.State) []string {
	// An eviction may name a placement that does not exist.
	return append(decide.AllPlacements(s), evictedPlacements(s)...)
}

// keys is strict about what it lists, since deciding about a placement that has
// room for more clusters takes a look at the whole fleet.
func keys(s *state.State, change *state.Change) []string {
	ids := evictedPlacements(s)
	for id, aspect := range change.Placements {
		if p := s.Placements[id]; p != nil && unsettles(p, aspect) {
			ids = append(ids, string(id))
		}
	}
	if next := nextInTurn(s); next != "" {
		ids = append(ids, string(next))
	}
	for _, id := range tenancy.Affected(s, change.Objects...) {
		ids = append(ids, string(id))
	}
	if len(change.Clusters) == 0 {
		return ids
	}
	var reachable []*state.Cluster
	for name, aspect := range change.Clusters {
		if aspect.Has(state.SpecChanged) {
			ids = append(ids, leaversOn(s, name)...)
		}
		if c := s.Clusters[name]; c != nil && c.Reachable() {
			reachable = append(reachable, c)
		}
	}
	for id, p := range s.Placements {
		if mayGain(p, reachable) || mayShift(s, p, change.Clusters) {
			ids = append(ids, string(id))
		}
	}
	return ids
}

// unsettles reports whether a change to a placement may call for a decision.
func unsettles(p *state.Placement, aspect state.Aspect) bool {
	const inputs = state.SpecChanged | state.LivenessChanged | state.SelectionAnswered | state.ScheduleChanged | state.RenderAsked
	switch {
	case p.Dividing.Pending() && readyToDivide(p), p.Spec.Policy.Divides() && aspect.Has(dividingInputs(p)):
		return true
	case !aspect.Has(inputs):
		return false
	case p.SchedulePending() || p.Spec.Policy.Type() != placement.PickAll || awaitsAPIs(p.Schedule.Rejected):
		return true
	}
	return aspect.Has(state.ScheduleChanged) && len(p.Scheduled()) != p.Schedule.Wanted
}

// dividingInputs returns the changes that may move replicas without making the placement pending.
func dividingInputs(p *state.Placement) state.Aspect {
	inputs := state.SharesChanged | state.ScheduleChanged
	if p.Spec.Policy.Replicas.MoveUnavailable != nil || runsJob(p) {
		inputs |= state.ProgressChanged
	}
	if p.External() {
		inputs |= state.RolloutChanged
	}
	return inputs
}

// mayShift reports whether a change to some clusters may move a placement's replicas, or call for a rebalance.
func mayShift(s *state.State, p *state.Placement, changed map[string]state.Aspect) bool {
	arrivals := facts.Of(s).Arrivals[p.ID]
	if !p.Divides() && len(arrivals) == 0 {
		return false
	}
	inputs := state.SpecChanged
	for _, division := range p.Dividing.Divisions {
		if division.Why != "" {
			inputs |= state.FactsChanged
		}
	}
	for cluster, aspect := range changed {
		if _, arrived := arrivals[cluster]; arrived || p.Targets[cluster] != nil && aspect.Has(inputs) {
			return true
		}
	}
	return false
}

// awaitsAPIs reports whether other objects, or other overrides, might let a cluster in.
func awaitsAPIs(rejected []events.Rejection) bool {
	return slices.ContainsFunc(rejected, func(r events.Rejection) bool {
		return strings.HasPrefix(r.Reason, notServed) || r.Reason == otherReasons
	})
}

// mayGain reports whether a change to some clusters may give a placement one of
// them, or another reason why it is short.
func mayGain(p *state.Placement, changed []*state.Cluster) bool {
	wanted, bounded := p.Spec.Policy.Wanted()
	switch {
	case bounded:
		return len(p.Targets) < wanted || len(p.Schedule.Rejected) > 0
	case p.SchedulePending() || p.Schedule.Wanted == 0:
		return true
	case len(changed) == 0:
		return false
	}
	required := newRequired(p.Spec.Policy)
	return slices.ContainsFunc(changed, func(c *state.Cluster) bool {
		target := p.Targets[c.Name]
		return (target == nil || !target.Scheduled()) && required.matches(c)
	})
}
