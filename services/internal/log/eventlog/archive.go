package eventlog

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/log/base"
	"github.com/pennant-fleet/pennant/services/internal/log/gzfile"
	"github.com/pennant-fleet/pennant/services/internal/log/packed"
)

const (
	// SegmentEvents is the number of events in each file of the archive. With
	// fixed bounds, processes that archive at once write the same files.
	SegmentEvents = 4096
	// minKeep lets every process read an event from NATS before it is trimmed.
	minKeep       = time.Hour
	trimInterval  = 10 * time.Minute
	segmentSuffix = ".jsonl.gz"
)

// segmentOf returns the first sequence of the file that holds seq.
func segmentOf(seq uint64) uint64 { return seq - (seq-1)%SegmentEvents }

func (l *Log) segmentPath(first uint64) string {
	return filepath.Join(l.ArchiveDir, fmt.Sprintf("%015d%s", first, segmentSuffix))
}

// fromArchive reads on through the last event that the stream lacks.
func (r *reader) fromArchive(ctx context.Context, last uint64) error {
	for last = min(last, r.through); r.next <= last; {
		err := fs.ErrNotExist
		if r.log.ArchiveDir != "" {
			err = r.fromSegment(ctx, last)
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

// errEnough ends the read of a file early.
var errEnough = errors.New("enough has been read")

// readSegment passes on the events of a file of the archive, until each fails or
// returns errEnough. A file may lack the first events, after a compaction.
func readSegment(path string, each func(*events.Event) error) error {
	return gzfile.Read(path, func(lines *bufio.Reader) error {
		var series packed.Series
		for n := 1; ; n++ {
			line, err := lines.ReadBytes('\n')
			if errors.Is(err, io.EOF) && len(line) == 0 {
				return nil
			}
			var e *events.Event
			if err == nil {
				e, err = packed.ParseLine(line)
			}
			if err == nil {
				err = series.Unpack(e)
			}
			if err != nil {
				return fmt.Errorf("line %d: %w", n, err)
			}
			if err := each(e); errors.Is(err, errEnough) {
				return nil
			} else if err != nil {
				return err
			}
		}
	})
}

// writeSegment makes a file of the archive from the events that fill passes to add.
func (l *Log) writeSegment(path string, fill func(add func(*events.Event) error) error) error {
	return gzfile.Write(path, func(w io.Writer) error {
		appendLine := packed.AppendLine
		if l.packs() {
			appendLine = new(packed.Series).AppendLine
		}
		return fill(func(e *events.Event) error {
			_, err := w.Write(appendLine(nil, e))
			return err
		})
	})
}

func (r *reader) fromSegment(ctx context.Context, last uint64) error {
	first := segmentOf(r.next)
	last = min(last, first+SegmentEvents-1)
	err := readSegment(r.log.segmentPath(first), func(e *events.Event) error {
		switch {
		case r.next > last:
			return errEnough
		case e.Seq > r.next:
			return fmt.Errorf("event %d stands where event %d belongs", e.Seq, r.next)
		case e.Seq < r.next:
			return nil
		}
		return r.emit(ctx, e)
	})
	if err == nil && r.next <= last {
		return fmt.Errorf("%s ends before event %d", r.log.segmentPath(first), r.next)
	}
	return err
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
	// The archive needs no event that the start of history holds, or has dropped.
	needed := uint64(1)
	if b, err := l.Base(ctx); err != nil {
		return err
	} else if b != nil {
		needed = b.Through + 1
	}
	first = segmentOf(max(first, needed))
	if first > needed {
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
		if err := l.archive(ctx, max(first, needed), end); err != nil {
			return err
		}
		if err := l.stream.Purge(ctx, jetstream.WithPurgeSequence(end+1)); err != nil {
			return fmt.Errorf("trim the log: %w", err)
		}
	}
	return nil
}

// archive writes the events from first through the end of their file, unless that
// is done, and checks that the file has them.
func (l *Log) archive(ctx context.Context, first, last uint64) error {
	path := l.segmentPath(segmentOf(first))
	inLog := func(each func(*events.Event) error) error {
		for e, err := range l.Read(ctx, first, last) {
			if err == nil {
				err = each(e)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(l.ArchiveDir, 0o700); err != nil {
			return err
		}
		if err := l.writeSegment(path, inLog); err != nil {
			return err
		}
	}
	var want, got events.Position
	hashInto := func(at *events.Position) func(*events.Event) error {
		return func(e *events.Event) error {
			if e.Seq >= first {
				*at = at.Next(e)
			}
			return nil
		}
	}
	if err := inLog(hashInto(&want)); err != nil {
		return err
	}
	if err := readSegment(path, hashInto(&got)); err != nil || got != want {
		return errors.Join(fmt.Errorf("%s is damaged, or of another log or one from before a restore: move it away", path), err)
	}
	return nil
}

// tidyArchive removes from the archive the events that a base has dropped.
func (l *Log) tidyArchive(b *base.Base) error {
	if l.ArchiveDir == "" {
		return nil
	}
	entries, err := os.ReadDir(l.ArchiveDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		// A file that a crash left half written has a dot before its name.
		name, unfinished := strings.CutPrefix(entry.Name(), ".")
		number, _, isSegment := strings.Cut(name, segmentSuffix)
		first, notNumber := strconv.ParseUint(number, 10, 64)
		if !isSegment || notNumber != nil || first > b.Seq {
			continue
		}
		path := filepath.Join(l.ArchiveDir, entry.Name())
		var failure error
		if unfinished || first+SegmentEvents-1 <= b.Through {
			failure = os.Remove(path)
		} else {
			failure = l.cutSegment(path, b.Seq)
		}
		// Another process may have been quicker.
		if !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// cutSegment writes a file again without the events through a sequence, if it has any.
func (l *Log) cutSegment(path string, through uint64) error {
	var first uint64
	if err := readSegment(path, func(e *events.Event) error {
		first = e.Seq
		return errEnough
	}); err != nil || first > through {
		return err
	}
	return l.writeSegment(path, func(add func(*events.Event) error) error {
		return readSegment(path, func(e *events.Event) error {
			if e.Seq <= through {
				return nil
			}
			return add(e)
		})
	})
}
