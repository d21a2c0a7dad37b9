package state

import "github.com/pennant-fleet/pennant/events"

// Upgrades holds the progress of cluster upgrades.
type Upgrades struct{}

func (*Upgrades) fold(*State, *events.Event) {}
