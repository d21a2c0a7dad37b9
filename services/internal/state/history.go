package state

import "github.com/pennant-fleet/pennant/events"

// History keeps earlier versions of policies and overrides.
type History struct{}

func (*History) fold(*State, *events.Event) {}
