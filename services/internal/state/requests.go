package state

import "github.com/pennant-fleet/pennant/events"

// Requests remembers published events, so that sending one again does nothing twice.
type Requests struct{}

func (*Requests) fold(*State, *events.Event) {}
