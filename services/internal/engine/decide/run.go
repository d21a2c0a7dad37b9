package decide

import (
	"fmt"
	"runtime/debug"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/jsonsize"
)

// The limits of one event of a decision. A message on the bus holds 16 MiB with
// its headers, and an event wraps its objects in a few levels.
const (
	MaxEventBytes = 15 << 20
	maxEventDepth = 2 * jsonsize.MaxObjectDepth
)

// maxReason bounds, in characters, the reason for which a key is set aside.
const maxReason = 500

// Decision is a Result that is ready to be stamped.
type Decision struct {
	Events []*events.Event
	Wake   time.Time
	// Failure is why the key is set aside, or nil. From feature level 2 on, Events
	// records each change of that.
	Failure error
}

// Run decides about one key. If the decider panics, or its events cannot go in the
// log, the key is set aside and nothing else suffers.
func (d Decider) Run(s *state.State, key string, now time.Time) Decision {
	decision, err := d.try(s, key, now)
	reason := ""
	if err != nil {
		decision, reason = Decision{Failure: err}, fmt.Sprintf("%.*s", maxReason, err)
	}
	if s.Features.Level() > 1 && reason != s.SetAside[d.Name][key].Reason {
		decision.Events = append(decision.Events, d.SetAside(key, now, events.DecisionSetAside{Reason: reason}))
	}
	return decision
}

// SetAside returns the encoded event that sets a key aside, or ends that.
func (d Decider) SetAside(key string, now time.Time, data events.DecisionSetAside) *events.Event {
	data.Object = events.PlacementID(key).Key()
	if d.About != nil {
		data.Object = d.About(key)
	}
	e := &events.Event{Subject: key, Time: now, Data: &data}
	_ = e.Encode() // it holds nothing that can fail
	return e
}

func (d Decider) try(s *state.State, key string, now time.Time) (decision Decision, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &Panic{Cause: fmt.Sprint(cause), Stack: debug.Stack()}
		}
	}()
	result := d.Decide(s, key, now)
	for _, data := range result.Events {
		e := &events.Event{Subject: key, Time: now, Cause: result.Cause, Data: data}
		if err := encode(e); err != nil {
			return decision, err
		}
		decision.Events = append(decision.Events, e)
	}
	decision.Wake = result.Wake
	return decision, s.Features.Admit(decision.Events)
}

func encode(e *events.Event) error {
	if err := e.Encode(); err != nil {
		return err
	}
	if len(e.Raw) > MaxEventBytes {
		return fmt.Errorf("its event %s would pass the limit of %d MiB", e.Type, MaxEventBytes>>20)
	}
	if jsonsize.Depth(e.Raw) > maxEventDepth {
		return fmt.Errorf("its event %s would be nested deeper than the limit of %d levels", e.Type, maxEventDepth)
	}
	return nil
}

// Panic is the Failure of a decider that panicked.
type Panic struct {
	Cause string
	Stack []byte
}

func (p *Panic) Error() string { return "a fault in Pennant: " + p.Cause }
