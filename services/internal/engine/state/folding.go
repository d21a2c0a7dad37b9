package state

import (
	"iter"
	"maps"
	"slices"

	"github.com/pennant-fleet/pennant/events"
)

// Folding is a state while one event is folded into it. Its methods are the only
// ones that change the state, so a decider, which gets a State, cannot call them.
type Folding struct {
	*State
	Event *events.Event
	// Change collects what the event's whole commit does.
	Change *Change
	// touched holds the objects to which the event has given a new resourceVersion.
	touched set[events.Key]
	// target is the one that the event last made.
	target *Target
}

// Drop records that the event is a decision which its basis no longer supports.
func (s *Folding) Drop() { s.Change.Dropped = append(s.Change.Dropped, s.Event.Seq) }

// Dropped reports whether the core, or a service that folds earlier, has dropped the event.
func (s *Folding) Dropped() bool {
	n := len(s.Change.Dropped)
	return n > 0 && s.Change.Dropped[n-1] == s.Event.Seq
}

// Decision folds a decision about a placement, or drops it if the placement is
// gone or apply finds that its basis no longer holds.
func (s *Folding) Decision(ref events.PlacementRef, apply func(*Placement) bool) {
	p := s.Placements[ref.Placement]
	if p == nil || p.UID != ref.UID {
		s.Drop()
		return
	}
	s.Own(p)
	if !apply(p) {
		s.Drop()
	}
}

// Touched yields the objects that the event has changed so far, in no order.
func (s *Folding) Touched() iter.Seq[events.Key] { return maps.Keys(s.touched) }

// ObjectWritten returns what the event did to an object, if it wrote or deleted one.
func (s *Folding) ObjectWritten() (ObjectChange, bool) {
	var key events.Key
	switch d := s.Event.Data.(type) {
	case *events.ObjectApplied:
		key = d.Key
	case *events.ObjectDeleted:
		key = d.Key
	default:
		return ObjectChange{}, false
	}
	for _, change := range slices.Backward(s.Change.Objects) {
		if change.Key == key && change.Old != change.New {
			return change, true
		}
	}
	return ObjectChange{}, false
}

// WrittenSinceBasis reports whether any of the objects was written after the
// state on which the event was decided.
func (s *Folding) WrittenSinceBasis(keys ...events.Key) bool {
	return slices.ContainsFunc(keys, func(key events.Key) bool { return s.Objects[key] != nil && s.Objects[key].Seq > s.Event.Basis.Seq })
}
