package state

import "github.com/pennant-fleet/pennant/events"

// Rollouts holds staged runs and the controls on rollouts.
type Rollouts struct{}

func (*Rollouts) fold(*State, *events.Event) {}
