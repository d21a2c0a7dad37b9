// Package sessions says how long a command that is still writing holds back the
// placements that it has changed. The selector and the override service both wait,
// so that one command makes one revision with all its overrides.
package sessions

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/selector/facts"
)

const (
	// Silence is how long a session counts as open after the log last heard of it.
	// The api service ends a session sooner, so this matters only if that has died.
	Silence = 5 * time.Second
	// longest bounds a session that never stops writing.
	longest = 2 * time.Minute
)

// HeldUntil returns when to look at a placement again, if a session holds it now.
func HeldUntil(s *state.State, id events.PlacementID, now time.Time) (until time.Time, held bool) {
	for _, session := range *facts.Of(s) {
		end := session.Heard.Add(Silence)
		if last := session.Began.Add(longest); last.Before(end) {
			end = last
		}
		// A session from a clock that is far ahead holds nothing.
		if session.Placements[id] && end.After(until) && end.Sub(now) <= longest {
			until = end
		}
	}
	return until, until.After(now)
}
