package events

import (
	"encoding/json"
	"fmt"
)

func init() {
	register[CompactionBegan]()
	register[CompactionFinished]()
	register[CheckpointPart]()
}

// CompactionBegan records that the hub has set out to drop the start of its
// history. It overtakes any earlier compaction that has not finished.
type CompactionBegan struct {
	// Through is the last event to drop.
	Through uint64 `json:"through"`
}

// EventType implements Data.
func (*CompactionBegan) EventType() string { return "dev.pennant.compaction.began.v1" }

// FeatureLevel implements Leveled.
func (*CompactionBegan) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (*CompactionBegan) Scope() Scope { return Scope{} }

// Summary implements Logged.
func (d *CompactionBegan) Summary() string {
	return fmt.Sprintf("compaction of the events through %d began", d.Through)
}

// CompactionFinished records that history now starts with a checkpoint. Its
// cause is the event that began the compaction.
type CompactionFinished struct {
	// Through is the last event that was dropped, and the checkpoint's sequence.
	Through uint64 `json:"through"`
}

// EventType implements Data.
func (*CompactionFinished) EventType() string { return "dev.pennant.compaction.finished.v1" }

// FeatureLevel implements Leveled.
func (*CompactionFinished) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (*CompactionFinished) Scope() Scope { return Scope{} }

// Summary implements Logged.
func (d *CompactionFinished) Summary() string {
	return fmt.Sprintf("history starts with the checkpoint at event %d", d.Through)
}

// CheckpointPart is one line of the checkpoint with which a compacted history
// starts. Such events are not in the log. They open an export or a backup, and
// all have the checkpoint's sequence.
type CheckpointPart struct {
	// Part is for Pennant's own programs to read, byte for byte.
	Part json.RawMessage `json:"part"`
}

// EventType implements Data.
func (*CheckpointPart) EventType() string { return "dev.pennant.checkpoint.part.v1" }
