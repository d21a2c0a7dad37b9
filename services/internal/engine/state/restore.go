package state

import "github.com/pennant-fleet/pennant/events"

// A restore skips as many versions as a log would have used at skipRate events
// a second since 1970, and at least minSkip more than the restore before it.
// Going by the time also separates two restores of one backup.
const (
	skipRate = 1 << 10
	minSkip  = 1 << 24
)

// Restores keeps resourceVersions from repeating after a restore, when
// sequences do. A watch from the lost history is then too old, and expires.
type Restores struct {
	// Skipped is added to a sequence to make a resourceVersion.
	Skipped uint64 `json:",omitempty"`
}

// FirstVersion returns the lowest resourceVersion that the event at seq gives
// out, if no restore lies between it and the cursor.
func (r *Restores) FirstVersion(seq uint64) uint64 { return (seq + r.Skipped) << VersionShift }

func (r *Restores) fold(e *events.Event) {
	if _, restored := e.Data.(*events.LogRestored); !restored {
		return
	}
	r.Skipped = max(r.Skipped+minSkip, uint64(max(e.Time.Unix(), 0))*skipRate)
}
