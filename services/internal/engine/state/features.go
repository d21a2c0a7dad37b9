package state

import (
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// Features holds the log's feature level and the releases of hub processes.
type Features struct {
	// Raised is the level that was last set, or 0; RaisedBy is the release that set it.
	Raised    int                `json:",omitempty"`
	RaisedBy  string             `json:",omitempty"`
	Processes map[string]Process `json:",omitempty"`
}

// Process is a process of the hub, as it announced itself.
type Process struct {
	Release  string
	Services []string
	Level    int
	Since    time.Time
}

// Level returns the log's feature level.
func (f *Features) Level() int { return max(f.Raised, 1) }

// Admit refuses a commit that needs a higher level than the log's. Every
// writer asks, so that older processes can read all that is appended.
func (f *Features) Admit(commit []*events.Event) error {
	for _, e := range commit {
		if data, ok := e.Data.(events.Leveled); ok && data.FeatureLevel() > f.Level() {
			return fmt.Errorf("%s needs feature level %d and the log is at %d: see pennant version raise-level",
				e.Data.EventType(), data.FeatureLevel(), f.Level())
		}
	}
	return nil
}

// Readable refuses a checkpoint from beyond a level that this release lacks.
func (f *Features) Readable() error { return readableLevel(f.Raised, f.RaisedBy) }

// readable refuses an event that this release would have to skip or misread.
func readable(e *events.Event) error {
	switch d := e.Data.(type) {
	case nil:
		return fmt.Errorf("event %d has the type %s, which needs Pennant %s or later", e.Seq, e.Type, e.Release)
	case *events.LevelRaised:
		return readableLevel(d.Level, e.Release)
	}
	return nil
}

func readableLevel(level int, release string) error {
	if level > version.Level {
		return fmt.Errorf("the log is at feature level %d, which needs Pennant %s or later; this is %s", level, release, version.Release)
	}
	return nil
}

func (f *Features) fold(e *events.Event) {
	switch d := e.Data.(type) {
	case *events.ProcessAnnounced:
		if f.Processes == nil || d.Alone {
			f.Processes = map[string]Process{}
		}
		f.Processes[d.Process] = Process{Release: e.Release, Services: d.Services, Level: d.Level, Since: e.Time}
	case *events.ProcessRetired:
		delete(f.Processes, d.Process)
	case *events.LevelRaised:
		if d.Level > f.Level() {
			f.Raised, f.RaisedBy = d.Level, e.Release
		}
	}
}
