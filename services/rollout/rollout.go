// Package rollout decides when a placement reaches each cluster and when it
// leaves: by a rolling update within a budget, or by staged runs through gates.
package rollout

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/decide"
	"github.com/pennant-fleet/pennant/services/internal/state"
)

// Decider is the rollout service. Its keys are placement ids, so the runs of
// one placement never conflict.
var Decider = decide.Decider{Name: "rollout", All: decide.AllPlacements, Keys: keys, Decide: decideFor}

func keys(s *state.State, change *state.Change) []string {
	ids := decide.ChangedPlacements(change, ^(state.SelectionAsked | state.RenderAsked))
	for name, aspect := range change.Clusters {
		if aspect.Has(state.SpecChanged | state.LivenessChanged) {
			for _, id := range s.PlacementsOn(name) {
				ids = append(ids, string(id))
			}
		}
	}
	return ids
}

func decideFor(s *state.State, key string, now time.Time) decide.Result {
	p := s.Placements[events.PlacementID(key)]
	if p == nil {
		return decide.Result{}
	}
	pl := &plan{s: s, p: p, r: s.Rollouts.Of(p.ID), now: now}
	if !p.Pending() && p.Invalid == "" && !p.External() {
		pl.roll()
	}
	return pl.result()
}
