package audit

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"sort"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/base"
	"github.com/pennant-fleet/pennant/services/internal/log/checkpoint"
)

// File is an exported log as a Source.
type File struct {
	file *os.File
	// lines lists those that are not blank.
	lines       []line
	first, last uint64
	// parts counts the lines of the checkpoint with which the export of a
	// compacted log begins, and origin is where that stands.
	parts  int
	origin base.Origin
}

type line struct {
	offset int64
	number int
}

// OpenFile opens what `pennant log -o json` wrote.
func OpenFile(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	f := &File{file: file}
	if err := f.index(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

func (f *File) index() (err error) {
	if info, err := f.file.Stat(); err != nil || !info.Mode().IsRegular() {
		return errors.Join(err, fmt.Errorf("%s is not a regular file", f.file.Name()))
	}
	reader := bufio.NewReaderSize(f.file, 1<<20)
	start, end, blank := line{number: 1}, int64(0), true
	for !errors.Is(err, io.EOF) {
		var part []byte
		part, err = reader.ReadSlice('\n')
		end, blank = end+int64(len(part)), blank && len(bytes.TrimSpace(part)) == 0
		// The decoder would refuse such a line without naming the cause.
		if bytes.Contains(bytes.TrimSpace(part), []byte("\r{")) {
			return fmt.Errorf("%s:%d: the lines end in a lone carriage return; save the file with LF or CRLF", f.file.Name(), start.number)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if !blank {
			f.lines = append(f.lines, start)
		}
		start, blank = line{offset: end, number: start.number + 1}, true
	}
	if len(f.lines) == 0 {
		return fmt.Errorf("%s holds no events: export them with `pennant log -o json`", f.file.Name())
	}
	f.parts = sort.Search(len(f.lines), func(i int) bool {
		e, err := one(f.from(i), 0)
		return err != nil || e.Type != partType
	})
	e, err := one(f.from(0), 0)
	if err != nil {
		return err
	}
	f.first = e.Seq
	if f.parts > 0 {
		f.origin.Seq, f.origin.Time, f.first = e.Seq, e.Time, e.Seq+1
	}
	f.last, err = f.seqAt(len(f.lines) - 1)
	return err
}

var partType = new(events.CheckpointPart).EventType()

// opening yields the parts of the checkpoint with which the file begins, if any.
func (f *File) opening() iter.Seq2[*events.Event, error] {
	return func(yield func(*events.Event, error) bool) {
		left := f.parts
		for e, err := range f.from(0) {
			if left == 0 || !yield(e, err) {
				return
			}
			left--
		}
	}
}

// Start is a Checkpoint. It returns the state with which the file begins.
func (f *File) Start(context.Context, uint64) (*state.State, error) {
	var opening checkpoint.Opening
	for e, err := range f.opening() {
		if err != nil {
			return nil, err
		}
		opening.Take(e)
	}
	return opening.State()
}

// Origin implements Source.
func (f *File) Origin(context.Context) (base.Origin, error) { return f.origin, nil }

// from yields the events from one of the lines on.
func (f *File) from(i int) iter.Seq2[*events.Event, error] {
	return func(yield func(*events.Event, error) bool) {
		start := f.lines[i]
		for e, err := range events.ReadLines(io.NewSectionReader(f.file, start.offset, math.MaxInt64-start.offset)) {
			if bad := new(events.LineError); err != nil && errors.As(err, &bad) {
				err = fmt.Errorf("%s:%d: %w", f.file.Name(), start.number+bad.Line-1, bad.Err)
			} else if err == nil && e.Seq == 0 {
				err = fmt.Errorf("%s: event %q has no sequence, so it is not from a log", f.file.Name(), e.ID)
			}
			if !yield(e, err) || err != nil {
				return
			}
		}
	}
}

func (f *File) seqAt(i int) (uint64, error) {
	e, err := one(f.from(i), 0)
	if err != nil {
		return 0, err
	}
	return e.Seq, nil
}

// Bounds implements Source.
func (f *File) Bounds(context.Context) (first, last uint64, _ error) { return f.first, f.last, nil }

// Read implements Source. A read of the whole log yields every line as it
// stands, so that the fold sees one that is out of place.
func (f *File) Read(ctx context.Context, from, through uint64) iter.Seq2[*events.Event, error] {
	return func(yield func(*events.Event, error) bool) {
		start, whole := f.parts, from <= f.first && through >= f.last
		if from > f.first {
			// The read stops at a line that is broken, and says so.
			start = sort.Search(len(f.lines), func(i int) bool {
				seq, err := f.seqAt(i)
				return err != nil || seq >= from
			})
		}
		if start == len(f.lines) {
			return
		}
		for e, err := range f.from(start) {
			if err == nil {
				err = ctx.Err()
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !whole && e.Seq > through || !yield(e, nil) || !whole && e.Seq == through {
				return
			}
		}
	}
}
