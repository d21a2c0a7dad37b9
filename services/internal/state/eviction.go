package state

import "github.com/pennant-fleet/pennant/events"

// Evictions holds the verdicts on evictions.
type Evictions struct{}

func (*Evictions) fold(*State, *events.Event) {}
