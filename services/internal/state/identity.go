package state

import "github.com/pennant-fleet/pennant/events"

// Identities holds join tokens and agents' keys.
type Identities struct{}

func (*Identities) fold(*State, *events.Event) {}
