package eventlog

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
)

const archivedLength = 2*SegmentEvents + 100

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// longLog returns a log of two segments and a bit, and its running hashes.
func longLog(t *testing.T, archive string) (*Log, []events.Position) {
	log, err := Open(t.Context(), bustest.Start(t, 1), 1)
	noError(t, err)
	log.ArchiveDir = archive
	commit := commitOf(t, "api", archivedLength)
	mustAppend(t, log, 0, commit, archivedLength)
	positions := []events.Position{{}}
	for i, e := range commit {
		e.Seq = uint64(i + 1)
		positions = append(positions, positions[i].Next(e))
	}
	return log, positions
}

func readTo(ctx context.Context, log *Log, from events.Position, through uint64) (events.Position, error) {
	for e, err := range log.Read(ctx, from.Seq+1, through) {
		if err != nil {
			return from, err
		}
		from = from.Next(e)
	}
	return from, nil
}

func wantFirst(t *testing.T, log *Log, want uint64) {
	t.Helper()
	if first, _, err := log.Bounds(t.Context()); err != nil || first != want {
		t.Fatalf("the stream starts at %d, %v; want %d", first, err, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want an error with %q", err, text)
	}
}

func TestTrimmedEventsAreReadFromTheArchive(t *testing.T) {
	ctx := t.Context()
	log, positions := longLog(t, t.TempDir())
	noError(t, log.Trim(ctx, time.Now().Add(-time.Hour)))
	wantFirst(t, log, 1)
	noError(t, log.Trim(ctx, time.Now()))
	wantFirst(t, log, 2*SegmentEvents+1)

	if got, err := readTo(ctx, log, events.Position{}, archivedLength); err != nil || got != positions[archivedLength] {
		t.Fatalf("the whole log gave %v, %v", got, err)
	}
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.Uint64Range(1, 2).Draw(t, "boundary")*SegmentEvents - rapid.Uint64Range(0, 30).Draw(t, "before")
		through := from + rapid.Uint64Range(0, 40).Draw(t, "length")
		if got, err := readTo(ctx, log, positions[from], through); err != nil || got != positions[through] {
			t.Fatalf("got %v, %v; want %v", got, err, positions[through])
		}
	})

	// A service whose last event is trimmed can still append, and is fenced after.
	decision := commitOf(t, "rollout", 1)
	if _, err := log.Append(ctx, 5, decision); !errors.Is(err, ErrConflict) {
		t.Errorf("a writer that has not seen the trimmed events got %v", err)
	}
	decision[0].Basis = positions[2*SegmentEvents]
	mustAppend(t, log, 5, decision, archivedLength+1)
	if _, err := log.Append(ctx, 5, decision); !errors.Is(err, ErrConflict) {
		t.Errorf("an overtaken append gave %v", err)
	}

	file, err := os.ReadFile(log.segmentPath(1))
	noError(t, err)
	file[len(file)/2] ^= 1
	noError(t, os.WriteFile(log.segmentPath(1), file, 0o600))
	_, err = readTo(ctx, log, events.Position{}, archivedLength)
	wantError(t, err, log.segmentPath(1))

	log.ArchiveDir = t.TempDir()
	_, err = readTo(ctx, log, events.Position{}, archivedLength)
	wantError(t, err, "event 1 is neither in NATS nor in the archive")
	wantError(t, log.Trim(ctx, time.Now()), "not the folder that earlier events went to")
}

func TestNothingIsTrimmedOntoAnotherLogsArchive(t *testing.T) {
	archive := t.TempDir()
	other, _ := longLog(t, archive)
	noError(t, other.Trim(t.Context(), time.Now()))
	log, _ := longLog(t, archive)
	wantError(t, log.Trim(t.Context(), time.Now()), "of another log")
	wantFirst(t, log, 1)
}

func TestRetentionIsChecked(t *testing.T) {
	wantError(t, new(Log).CheckRetention(24*time.Hour), "--archive")
	wantError(t, (&Log{ArchiveDir: "a"}).CheckRetention(time.Minute), "at least 1h")
	noError(t, new(Log).CheckRetention(0))
}
