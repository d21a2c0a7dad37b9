package eventlog

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/log/gzfile"
)

const (
	// SegmentEvents is the number of events in each file of the archive. With
	// fixed bounds, processes that archive at once write the same files.
	SegmentEvents = 4096
	// minKeep outlasts any write in flight. A service whose events are all
	// trimmed has no fence left to stop one.
	minKeep      = time.Hour
	trimInterval = 10 * time.Minute
)

// segmentOf returns the first sequence of the file that holds seq.
func segmentOf(seq uint64) uint64 { return seq - (seq-1)%SegmentEvents }

func (l *Log) segmentPath(first uint64) string {
	return filepath.Join(l.ArchiveDir, fmt.Sprintf("%015d.jsonl.gz", first))
}

// fromArchive reads on through the last event that the stream lacks.
func (r *reader) fromArchive(ctx context.Context, last uint64) error {
	for last = min(last, r.through); r.next <= last; {
		err := fs.ErrNotExist
		if r.log.ArchiveDir != "" {
			err = gzfile.Read(r.log.segmentPath(segmentOf(r.next)), func(lines *bufio.Reader) error {
				return r.fromSegment(ctx, lines, last)
			})
		}
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("event %d is neither in NATS nor in the archive %q: every hub process needs the same --archive folder", r.next, r.log.ArchiveDir)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) fromSegment(ctx context.Context, lines *bufio.Reader, last uint64) error {
	first := segmentOf(r.next)
	for seq := first; seq < first+SegmentEvents && seq <= last; seq++ {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return fmt.Errorf("event %d: %w", seq, err)
		}
		if seq < r.next {
			continue
		}
		e := new(events.Event)
		if err := e.UnmarshalJSON(line); err != nil {
			return fmt.Errorf("event %d: %w", seq, err)
		}
		if e.Seq != seq {
			return fmt.Errorf("event %d stands where event %d belongs", e.Seq, seq)
		}
		if err := r.emit(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// CheckRetention refuses a time that Retain cannot keep to.
func (l *Log) CheckRetention(keep time.Duration) error {
	switch {
	case keep == 0:
		return nil
	case keep < minKeep:
		return fmt.Errorf("--keep must be 0, to trim nothing, or at least %s", minKeep)
	case l.ArchiveDir == "":
		return errors.New("--keep needs --archive: a folder that every hub process shares")
	}
	return nil
}

// Retain moves events older than keep to the archive, until ctx ends. With a
// keep of 0 it moves none.
func (l *Log) Retain(ctx context.Context, keep time.Duration) error {
	if err := l.CheckRetention(keep); err != nil {
		return err
	}
	for {
		if keep > 0 {
			if err := l.Trim(ctx, time.Now().Add(-keep)); err != nil && ctx.Err() == nil {
				slog.Warn("cannot archive old events; will try again", "err", err)
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(trimInterval):
		}
	}
}

// Trim archives each whole segment that ends before a time, reads it back, and
// only then removes it from the stream. The newest event always stays.
func (l *Log) Trim(ctx context.Context, before time.Time) error {
	first, last, err := l.Bounds(ctx)
	if err != nil || last == 0 {
		return err
	}
	first = segmentOf(first)
	if first > 1 {
		if _, err := os.Stat(l.segmentPath(first - SegmentEvents)); err != nil {
			return fmt.Errorf("this is not the folder that earlier events went to: %w", err)
		}
	}
	for ; first+SegmentEvents <= last; first += SegmentEvents {
		end := first + SegmentEvents - 1
		for e, err := range l.Read(ctx, end, end) {
			if err != nil || !e.Time.Before(before) {
				return err
			}
		}
		if err := l.archive(ctx, first, end); err != nil {
			return err
		}
		if err := l.stream.Purge(ctx, jetstream.WithPurgeSequence(end+1)); err != nil {
			return fmt.Errorf("trim the log: %w", err)
		}
	}
	return nil
}

func (l *Log) archive(ctx context.Context, first, last uint64) error {
	path := l.segmentPath(first)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(l.ArchiveDir, 0o700); err != nil {
			return err
		}
		if err := gzfile.Write(path, func(w io.Writer) error { return l.Export(ctx, w, first, last) }); err != nil {
			return err
		}
	}
	return gzfile.Read(path, func(file *bufio.Reader) error { return l.Export(ctx, comparison{file}, first, last) })
}

// comparison is a writer that takes only what its reader holds.
type comparison struct{ io.Reader }

func (c comparison) Write(want []byte) (int, error) {
	got := make([]byte, len(want))
	if _, err := io.ReadFull(c, got); err != nil || !bytes.Equal(got, want) {
		return 0, errors.New("it is damaged, or of another log or one from before a restore: move it away")
	}
	return len(want), nil
}
