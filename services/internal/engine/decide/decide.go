// Package decide says what a deciding service is: a pure function of the
// state, a key and the time. It has no clock, randomness, flag or I/O, and does
// not depend on map order, so replay gives the same decisions.
package decide

import (
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// Decider is a deciding service. A key is what it decides about on its own,
// such as a placement's id; decisions for different keys must not conflict,
// since they are made on the same state.
type Decider struct {
	// Name is the service's name, and the source of its events.
	Name string
	// All lists every key, for a start or a takeover.
	All func(s *state.State) []string
	// Keys lists the keys that a commit may have given work. The fold waits for
	// it, so it must be quick. Order and repeats do not matter.
	Keys func(s *state.State, change *state.Change) []string
	// Decide returns what the state calls for, and nothing if it is settled.
	// It is not called again before its events have been folded.
	Decide func(s *state.State, key string, now time.Time) Result
	// About returns the object that a key stands for. If it is nil, keys are placement ids.
	About func(key string) events.Key
}

// Result is a decision about one key.
type Result struct {
	// Events are appended atomically.
	Events []events.Data
	// Cause is the sequence of the event that prompted them.
	Cause uint64
	// Wake asks for another call at that time, replacing any earlier request.
	Wake time.Time
}

// WakeBy brings Wake forward to t.
func (r *Result) WakeBy(t time.Time) {
	if r.Wake.IsZero() || t.Before(r.Wake) {
		r.Wake = t
	}
}

// Stamp readies a commit for the log: it names the source and the basis,
// derives the ids from them and encodes the data, unless that is done.
func Stamp(commit []*events.Event, source string, basis events.Position, now time.Time) error {
	for i, e := range commit {
		e.ID = fmt.Sprintf("%s-%d-%d", source, basis.Seq, i)
		e.Source, e.Basis, e.Release, e.Remaining = source, basis, version.Release, len(commit)-1-i
		if e.Time.IsZero() {
			e.Time = now
		}
		if e.Raw != nil {
			continue
		}
		if err := e.Encode(); err != nil {
			return err
		}
	}
	return nil
}

// AllPlacements is the All of a decider whose keys are placement ids.
func AllPlacements(s *state.State) []string {
	keys := make([]string, 0, len(s.Placements))
	for id := range s.Placements {
		keys = append(keys, string(id))
	}
	return keys
}

// ChangedPlacements lists the placements that changed in any of the aspects.
func ChangedPlacements(change *state.Change, aspects state.Aspect) (keys []string) {
	for id, aspect := range change.Placements {
		if aspect.Has(aspects) {
			keys = append(keys, string(id))
		}
	}
	return keys
}
