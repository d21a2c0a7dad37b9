package events

import (
	"fmt"

	"github.com/pennant-fleet/pennant/internal/prose"
)

func init() {
	register[ProcessAnnounced]()
	register[ProcessRetired]()
	register[LevelRaised]()
}

// Leveled is a payload that some logs may not hold yet, because its type or a
// field that it sets came after the first feature level.
type Leveled interface {
	// FeatureLevel returns the lowest level of a log that may hold this value.
	FeatureLevel() int
}

// level2If is the FeatureLevel of a type to which level 2 has added a field.
func level2If(fieldIsSet bool) int {
	if fieldIsSet {
		return 2
	}
	return 1
}

// Superseded is a payload of a type that has a later version. Stored events are
// never rewritten, so it is converted each time it is read.
type Superseded interface {
	// Converted returns the same facts in the next version.
	Converted() Data
}

// newest converts a payload to the last version of its type.
func newest(data Data) Data {
	if old, ok := data.(Superseded); ok {
		return newest(old.Converted())
	}
	return data
}

// ProcessAnnounced records that a process of the hub has started. Its release
// is the event's.
type ProcessAnnounced struct {
	Process  string   `json:"process"`
	Services []string `json:"services"`
	// Level is the highest feature level that the process can read.
	Level int `json:"level"`
	// Alone says that the hub has no other process.
	Alone bool `json:"alone,omitempty"`
}

// EventType implements Data.
func (*ProcessAnnounced) EventType() string { return "dev.pennant.process.announced.v1" }

// Scope implements Logged.
func (*ProcessAnnounced) Scope() Scope { return Scope{} }

// Summary implements Logged.
func (d *ProcessAnnounced) Summary() string {
	return fmt.Sprintf("hub process %s runs %s", d.Process, prose.Count(len(d.Services), "service"))
}

// ProcessRetired records that a process of the hub has stopped.
type ProcessRetired struct {
	Process string `json:"process"`
}

// EventType implements Data.
func (*ProcessRetired) EventType() string { return "dev.pennant.process.retired.v1" }

// Scope implements Logged.
func (*ProcessRetired) Scope() Scope { return Scope{} }

// Summary implements Logged.
func (d *ProcessRetired) Summary() string { return "hub process " + d.Process + " retired" }

// LevelRaised lets the log hold the types and fields of a feature level. A
// release that does not know the level can read no further.
type LevelRaised struct {
	Level int `json:"level"`
}

// EventType implements Data.
func (*LevelRaised) EventType() string { return "dev.pennant.level.raised.v1" }

// Scope implements Logged.
func (*LevelRaised) Scope() Scope { return Scope{} }

// Summary implements Logged.
func (d *LevelRaised) Summary() string { return fmt.Sprintf("feature level raised to %d", d.Level) }
