package decide

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Agenda is one decider's list of keys that have work now or later.
type Agenda struct {
	Decider
	// due is first come, first served, so that no key starves.
	due    []string
	listed map[string]bool
	wakes  map[string]time.Time
	// earliest is no later than any of wakes, and zero if there are none.
	earliest time.Time
}

// NewAgenda returns an empty agenda.
func NewAgenda(d Decider) *Agenda {
	return &Agenda{Decider: d, listed: map[string]bool{}, wakes: map[string]time.Time{}}
}

// Add lists keys as having work now. It sorts the slice.
func (a *Agenda) Add(keys []string) {
	slices.Sort(keys)
	for _, key := range keys {
		if !a.listed[key] {
			a.listed[key] = true
			a.due = append(a.due, key)
		}
	}
}

// Due reports whether a key has work at the given time.
func (a *Agenda) Due(now time.Time) bool {
	if !a.earliest.IsZero() && !a.earliest.After(now) {
		var woken []string
		a.earliest = time.Time{}
		for key, wake := range a.wakes {
			if wake.After(now) {
				a.wakeAt(key, wake)
			} else {
				woken = append(woken, key)
				delete(a.wakes, key)
			}
		}
		a.Add(woken)
	}
	return len(a.due) > 0
}

// Wake returns the time at which to ask Due again, or zero for never.
func (a *Agenda) Wake() time.Time { return a.earliest }

// Next decides about the key that has waited longest. Due must be true.
func (a *Agenda) Next(s *state.State, now time.Time) (key string, decided []*events.Event) {
	key, a.due = a.due[0], a.due[1:]
	delete(a.listed, key)
	decided, wake := a.Run(s, key, now)
	if delete(a.wakes, key); !wake.IsZero() {
		a.wakeAt(key, wake)
	}
	return key, decided
}

func (a *Agenda) wakeAt(key string, wake time.Time) {
	if a.wakes[key] = wake; a.earliest.IsZero() || wake.Before(a.earliest) {
		a.earliest = wake
	}
}
