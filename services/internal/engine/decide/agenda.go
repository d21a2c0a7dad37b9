package decide

import (
	"maps"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Agenda is one decider's list of keys that have work now or later.
type Agenda struct {
	Decider
	// due is first come, first served, so that no key starves.
	due    []string
	listed map[string]bool
	wakes  map[string]time.Time
	// resting holds the keys that must not be decided before their time.
	resting map[string]time.Time
	// earliest is no later than any of wakes, and zero if there are none.
	earliest time.Time
}

// NewAgenda returns an empty agenda.
func NewAgenda(d Decider) *Agenda {
	return &Agenda{Decider: d, listed: map[string]bool{}, wakes: map[string]time.Time{}, resting: map[string]time.Time{}}
}

// Start lists every key, for a start or a takeover.
func (a *Agenda) Start(s *state.State) {
	a.Add(append(a.All(s), state.SortedKeys(s.SetAside[a.Name])...))
}

// Note lists the keys that a commit may have given work, and reports whether
// there are any. A user's write may be what mends a key that is set aside.
func (a *Agenda) Note(s *state.State, change *state.Change) bool {
	keys := a.Keys(s, change)
	if change.Events[0].Author != "" {
		keys = slices.AppendSeq(keys, maps.Keys(s.SetAside[a.Name]))
	}
	a.Add(keys)
	return len(keys) > 0
}

// Rest keeps a key from being decided before a time, when it is decided again.
func (a *Agenda) Rest(key string, until time.Time) {
	a.resting[key] = until
	a.wakeAt(key, until)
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
func (a *Agenda) Next(s *state.State, now time.Time) (key string, decision Decision) {
	key, a.due = a.due[0], a.due[1:]
	delete(a.listed, key)
	if now.Before(a.resting[key]) {
		return key, Decision{}
	}
	delete(a.resting, key)
	delete(a.wakes, key)
	decision = a.Run(s, key, now)
	if !decision.Wake.IsZero() {
		a.wakeAt(key, decision.Wake)
	}
	return key, decision
}

func (a *Agenda) wakeAt(key string, wake time.Time) {
	a.wakes[key] = wake
	if a.earliest.IsZero() || wake.Before(a.earliest) {
		a.earliest = wake
	}
}
