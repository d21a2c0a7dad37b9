// Package facts is the members service's part of the fold: who may speak for each
// cluster, the statuses that members have reported for the hub's objects, and the
// open orders about objects that members have kept.
package facts

import "github.com/pennant-fleet/pennant/services/internal/engine/state"

// Members holds the members service's facts.
type Members struct {
	Identities Identities
	Mirrors    Mirrors `json:",omitzero"`
}

// Of returns the members service's facts in a state.
var Of = state.Register("members", 10, func(v *Members, s *state.Folding) {
	v.Identities.fold(s, s.Event)
	v.Mirrors.fold(s, s.Event)
	foldDisposals(s)
})
