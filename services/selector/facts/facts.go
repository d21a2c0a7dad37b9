// Package facts is the selector's part of the fold: the sessions that are open.
// A session is the writes of one kubectl or Helm command.
package facts

import (
	"maps"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// forgetAfter is how long the fold remembers a session whose end never comes.
const forgetAfter = 10 * time.Minute

// Sessions holds, by their ids, the open sessions that have changed a placement.
type Sessions map[string]*Session

// Session is a command that may make more writes.
type Session struct {
	// Began is when it first changed a placement, and Heard when it was last at work.
	Began, Heard time.Time
	Placements   map[events.PlacementID]bool
}

// Of returns the open sessions in a state.
var Of = state.Register("selector", 15, (*Sessions).fold)

func (all *Sessions) fold(s *state.Folding) {
	switch d := s.Event.Data.(type) {
	case *events.ObjectApplied:
		all.wrote(s, d.Session)
	case *events.ObjectDeleted:
		all.wrote(s, d.Session)
	case *events.SessionContinued:
		all.heard(s, d.Session)
	case *events.SessionEnded:
		all.end(s, d.Session)
	}
}

func (all *Sessions) wrote(s *state.Folding, id string) {
	if id == "" {
		return
	}
	for placement := range s.Change.Placements {
		if p := s.Placements[placement]; p != nil && p.Changed == s.Event.Seq {
			if (*all)[id] == nil {
				state.Put(all, id, &Session{Began: s.Event.Time})
			}
			state.Put(&(*all)[id].Placements, placement, true)
		}
	}
	all.heard(s, id)
}

func (all Sessions) heard(s *state.Folding, id string) {
	if session := all[id]; session != nil {
		session.Heard = s.Event.Time
	}
	maps.DeleteFunc(all, func(_ string, other *Session) bool { return s.Event.Time.Sub(other.Heard).Abs() > forgetAfter })
}

// end asks again for the answers that the session's placements are owed.
func (all Sessions) end(s *state.Folding, id string) {
	if session := all[id]; session != nil {
		for _, placement := range state.SortedKeys(session.Placements) {
			if p := s.Placements[placement]; p != nil && p.Pending() {
				s.Changed(p, state.SelectionAsked|state.RenderAsked)
			}
		}
	}
	delete(all, id)
}
