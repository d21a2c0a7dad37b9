package events

import (
	"maps"
	"slices"
)

// Data is the payload of an event.
type Data interface {
	// EventType returns the CloudEvents type, such as dev.pennant.released.v1.
	EventType() string
}

// Scope lists what an event concerns, for filters and access checks.
type Scope struct {
	Objects    []Key
	Placements []PlacementID
	Clusters   []string
}

// Logged is a payload that the log stores.
type Logged interface {
	Data
	// Scope lists what the event concerns.
	Scope() Scope
	// Summary describes the event in one short line.
	Summary() string
}

var registry = map[string]func() Data{}

// register makes a type decodable. Each file registers its own.
func register[T any, P interface {
	*T
	Data
}]() {
	registry[P(new(T)).EventType()] = func() Data { return P(new(T)) }
}

// New returns an empty payload of a type, if this release knows the type.
func New(eventType string) (Data, bool) {
	create, known := registry[eventType]
	if !known {
		return nil, false
	}
	return create(), true
}

// Types lists the event types that this release knows.
func Types() []string { return slices.Sorted(maps.Keys(registry)) }
