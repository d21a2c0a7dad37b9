package state_test

import (
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// fromNextLevel exists only here, since no release can write a type above its own level.
type fromNextLevel struct{ NewField bool }

func (*fromNextLevel) EventType() string { return "test.next.v1" }

func (d *fromNextLevel) FeatureLevel() int {
	if d.NewField {
		return version.Level + 1
	}
	return 1
}

func TestTheLevelGovernsWhatIsWritten(t *testing.T) {
	older, newer := []*events.Event{{Data: &fromNextLevel{}}}, []*events.Event{{Data: &fromNextLevel{NewField: true}}}
	var features state.Features
	if features.Admit(older) != nil || features.Admit(newer) == nil {
		t.Errorf("at level 1: %v for the older form and %v for the newer", features.Admit(older), features.Admit(newer))
	}
	features.Raised = version.Level + 1
	if features.Admit(newer) != nil || features.Readable() == nil {
		t.Errorf("raised: admitting gives %v, and reading %v", features.Admit(newer), features.Readable())
	}
}

func TestTheLevelWaitsForEveryProcess(t *testing.T) {
	const next = version.Level + 1
	f := simtest.New(t)
	raise := func() error {
		_, err := queries.RaiseLevel.Decide(f.State, events.LevelRaised{Level: next}, f.Now)
		return err
	}
	f.Emit("hub", &events.ProcessAnnounced{Process: "new", Level: next}, &events.ProcessAnnounced{Process: "old", Level: version.Level})
	f.RestartFromCheckpoint()
	if raise() == nil {
		t.Error("the level was raised past a process")
	}
	f.Emit("hub", &events.ProcessRetired{Process: "old"})
	if raise() != nil {
		t.Errorf("once it has retired: %v", raise())
	}
	f.Emit("hub", &events.ProcessAnnounced{Process: "only", Level: version.Level, Alone: true})
	if raise() == nil || len(f.State.Features.Processes) != 1 {
		t.Errorf("after a downgrade to one process: %v", f.State.Features.Processes)
	}
}

func TestWhatCannotBeReadStopsTheFold(t *testing.T) {
	for name, e := range map[string]*events.Event{
		"an unknown type": {Type: "dev.pennant.future.v1"},
		"a higher level":  {Data: &events.LevelRaised{Level: version.Level + 1}},
	} {
		s := simtest.New(t).State
		before := s.Cursor
		e.Seq, e.Basis, e.Release = before.Seq+1, before.Position, "v9.1.0"
		if _, err := s.Fold([]*events.Event{e}); err == nil || !strings.Contains(err.Error(), "needs Pennant v9.1.0") || s.Cursor != before {
			t.Errorf("%s: got %v at %s", name, err, s.Cursor)
		}
	}
}
