// Package facts is the scheduler's part of the fold: the policies that it has
// answered, its verdicts on evictions, and what it needs to divide and rebalance.
package facts

import "github.com/pennant-fleet/pennant/services/internal/engine/state"

// Scheduling holds the scheduler's facts.
type Scheduling struct {
	Policies  Policies `json:",omitempty"`
	Evictions Evictions
	Turns     Turns    `json:",omitzero"`
	Arrivals  Arrivals `json:",omitempty"`
}

// Of returns the scheduler's facts in a state.
var Of = state.Register("scheduler", 20, func(v *Scheduling, s *state.Folding) {
	v.Policies.fold(s)
	v.Evictions.fold(s, s.Event)
	v.Turns.fold(s)
	v.Arrivals.fold(s)
})
