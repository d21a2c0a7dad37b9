package state

import "github.com/pennant-fleet/pennant/events"

// Features holds the log's feature level and the releases of hub processes.
type Features struct{}

func (*Features) fold(*State, *events.Event) {}
