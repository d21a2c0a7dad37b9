package state

import "github.com/pennant-fleet/pennant/events"

// Drifts holds the episodes of drift.
type Drifts struct{}

func (*Drifts) fold(*State, *events.Event) {}
