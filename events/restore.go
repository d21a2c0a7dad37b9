package events

import (
	"fmt"
	"time"
)

func init() { register[LogRestored]() }

// LogRestored follows the last event of a backup. Whatever the old log held
// after that event is lost, and its sequences are used again.
type LogRestored struct {
	// Taken is when the backup was made.
	Taken time.Time `json:"taken"`
}

// EventType implements Data.
func (*LogRestored) EventType() string { return "dev.pennant.log.restored.v1" }

// Scope implements Logged.
func (*LogRestored) Scope() Scope { return Scope{} }

// Summary implements Logged.
func (d *LogRestored) Summary() string {
	return fmt.Sprintf("log restored from a backup of %s", d.Taken.UTC().Format(time.RFC3339))
}
