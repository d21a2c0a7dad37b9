package eventlog

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/log/base"
	"github.com/pennant-fleet/pennant/services/internal/log/packed"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
)

const bigKey = "ConfigMap/a/big"

// scribe appends single events, and is the fold of one large object.
type scribe struct {
	t       *testing.T
	log     *Log
	at      []events.Position
	written map[string]uint64
	big     packed.Version
}

func (*scribe) Packs() bool                          { return true }
func (s *scribe) Object(events.Key) (uint64, []byte) { return s.big.Seq, s.big.JSON }

func (s *scribe) last() events.Position { return s.at[len(s.at)-1] }

func (s *scribe) append(source string, commit ...*events.Event) uint64 {
	noError(s.t, decide.Stamp(commit, source, s.last(), time.Now().UTC()))
	seq, err := s.log.Append(s.t.Context(), s.written[source], commit)
	noError(s.t, err)
	for _, e := range commit {
		e.Seq = s.last().Seq + 1
		s.at = append(s.at, s.last().Next(e))
	}
	s.written[source] = seq
	return seq
}

func (s *scribe) edit(value string) uint64 {
	doc := fmt.Appendf(nil, `{"data":{"k":"%s","filler":"%s"}}`, value, strings.Repeat("filler ", packed.Large))
	seq := s.append("api", &events.Event{Data: &events.ObjectApplied{Key: bigKey, Object: doc}})
	s.big = packed.Version{Seq: seq, JSON: doc}
	return seq
}

// compact drops the events through a sequence, at which the object was a version.
func (s *scribe) compact(through uint64, version []byte) {
	id := s.append("compactor", &events.Event{Data: &events.CompactionBegan{Through: through}})
	noError(s.t, s.log.Rebase(s.t.Context(), id, Start{
		Origin:     base.Origin{Cursor: events.Cursor{Position: s.at[through]}, Time: time.Now()},
		Checkpoint: func(io.Writer) error { return nil }, Objects: [][]byte{version},
	}))
	s.append("compactor", &events.Event{Data: &events.CompactionFinished{Through: through}})
	noError(s.t, s.log.Tidy(s.t.Context(), id))
}

// wantHistory reads the log as a new process would: all of it, and the last event alone.
func (s *scribe) wantHistory(origin uint64) {
	s.t.Helper()
	for _, from := range []uint64{origin, s.last().Seq - 1} {
		log, err := Open(s.t.Context(), s.log.js.Conn(), 1)
		noError(s.t, err)
		log.ArchiveDir = s.log.ArchiveDir
		if got, err := readTo(s.t.Context(), log, s.at[from], s.last().Seq); err != nil || got != s.last() {
			s.t.Fatalf("a read from %d gave %v, %v; want %v", from, got, err, s.last())
		}
	}
	if origin > 0 {
		_, err := readTo(s.t.Context(), s.log, s.at[origin-1], s.last().Seq)
		if dropped, ok := errors.AsType[*CompactedError](err); !ok || dropped.Origin.Seq != origin {
			s.t.Errorf("a read of dropped history gave %v", err)
		}
	}
}

func newScribe(t *testing.T) *scribe {
	log, err := Open(t.Context(), bustest.Start(t, 1), 1)
	noError(t, err)
	s := &scribe{t: t, log: log, at: []events.Position{{}}, written: map[string]uint64{}}
	log.Follow(s)
	return s
}

func TestDeltasOutliveTheVersionsThatTheyAreTo(t *testing.T) {
	s := newScribe(t)
	s.edit("first")
	overtaken := s.big
	cut := s.edit("second")
	atCut := s.big
	// This decision was packed before the edit, and has landed after it.
	s.big = overtaken
	late := s.append("override", &events.Event{Data: &events.ManifestsStored{Manifests: []events.Manifest{{Key: bigKey, Body: overtaken.JSON}}}})
	if message, err := s.log.stream.GetMsg(t.Context(), late); err != nil || bytes.Contains(message.Data, []byte(`"bases"`)) {
		t.Errorf("a decision is a delta, whose base a compaction could drop before it lands: %v", err)
	}
	s.big = atCut
	s.wantHistory(0)
	s.compact(cut, atCut.JSON)
	s.wantHistory(cut)

	seq := s.edit("third")
	if message, err := s.log.stream.GetMsg(t.Context(), seq); err != nil || !bytes.Contains(message.Data, []byte(`"bases"`)) {
		t.Errorf("an edit to an object of the checkpoint is no delta: %v", err)
	}
	s.wantHistory(cut)
	// The next cut lies in the bridge of the first.
	s.compact(cut+1, atCut.JSON)
	s.edit("fourth")
	s.wantHistory(cut + 1)
}

func TestCompactionAndTheArchiveTakeTurns(t *testing.T) {
	s := newScribe(t)
	s.log.ArchiveDir = t.TempDir()
	fill := func() {
		s.edit("before")
		s.append("api", commitOf(t, "api", SegmentEvents)...)
		s.edit("after")
	}
	fill()
	cut, atCut := s.big.Seq, s.big.JSON
	fill()
	noError(t, s.log.Trim(t.Context(), time.Now()))
	s.wantHistory(0)
	s.compact(cut, atCut)
	if left, err := os.ReadDir(s.log.ArchiveDir); err != nil || len(left) > 0 {
		t.Errorf("the archive still has %v, %v", left, err)
	}
	fill()
	noError(t, s.log.Trim(t.Context(), time.Now()))
	wantFirst(t, s.log, 3*SegmentEvents+1)
	s.wantHistory(cut)

	// A file with events on both sides of the start of history loses the older ones.
	path, middle := s.log.segmentPath(2*SegmentEvents+1), uint64(2*SegmentEvents+100)
	noError(t, s.log.tidyArchive(&base.Base{Origin: base.Origin{Cursor: events.Cursor{Position: s.at[middle]}}, Through: middle + 1}))
	at := s.at[middle]
	noError(t, readSegment(path, func(e *events.Event) error {
		at = at.Next(e)
		return nil
	}))
	if at != s.at[3*SegmentEvents] {
		t.Errorf("the file that was cut leads to %v", at)
	}
}
