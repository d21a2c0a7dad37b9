// Package checkpoint saves the state now and then, so that a start, or a look at
// the past, folds only the events since. A checkpoint in a process's folder is
// only a shortcut: one that cannot be trusted is passed over, and the log is read.
// The same format starts a compacted log, a backup of one and its export.
package checkpoint

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/log/gzfile"
	"github.com/pennant-fleet/pennant/services/internal/log/zstdio"
)

const suffix = ".json.zst"

// errUnusable marks a checkpoint that will never do, unlike one that could not
// be checked.
var errUnusable = errors.New("unusable")

// Store is one process's folder of checkpoints.
type Store struct {
	Dir string
	Log *eventlog.Log

	// changing is held from the copy of the state until its file is written, so
	// that no older checkpoint appears after DropThrough.
	changing sync.Mutex
}

func (c *Store) path(seq uint64) string {
	return filepath.Join(c.Dir, fmt.Sprintf("%015d%s", seq, suffix))
}

// list returns the sequences that have a checkpoint, newest first.
func (c *Store) list() (seqs []uint64) {
	entries, _ := os.ReadDir(c.Dir) // a folder that cannot be read holds none
	for _, entry := range slices.Backward(entries) {
		if seq, err := strconv.ParseUint(strings.TrimSuffix(entry.Name(), suffix), 10, 64); err == nil {
			seqs = append(seqs, seq)
		}
	}
	return seqs
}

// Files returns the checkpoints in a folder, newest first.
func Files(dir string) (paths []string) {
	c := &Store{Dir: dir}
	for _, seq := range c.list() {
		paths = append(paths, c.path(seq))
	}
	return paths
}

// ReadFile returns the state in a file. It does not check that this is of any log.
func ReadFile(path string) (s *state.State, _ error) {
	err := readFile(path, func(r *bufio.Reader) (err error) {
		s, err = Read(r)
		return err
	})
	return s, err
}

// Verify checks a file's checksum, which takes no memory.
func Verify(path string) error { return readFile(path, func(*bufio.Reader) error { return nil }) }

func readFile(path string, read func(*bufio.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	if err := zstdio.Read(file, read); err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}

// Save writes a checkpoint of a state that holds still, and returns its size
// before compression.
func (c *Store) Save(s *state.State) (size int, err error) {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return 0, err
	}
	err = gzfile.Replace(c.path(s.Cursor.Seq), func(file io.Writer) error {
		return zstdio.Write(file, func(w io.Writer) error { return Write(counter{w, &size}, s) })
	})
	return size, err
}

// DropThrough removes the checkpoints up to a sequence, and whatever else is in
// the folder: files that a crash left half written, and those of v0.1.0.
func (c *Store) DropThrough(seq uint64) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	entries, err := os.ReadDir(c.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if saved, _ := strconv.ParseUint(strings.TrimSuffix(entry.Name(), suffix), 10, 64); saved <= seq && strings.Contains(entry.Name(), ".json.") {
			if failure := os.Remove(filepath.Join(c.Dir, entry.Name())); !errors.Is(failure, fs.ErrNotExist) {
				err = errors.Join(err, failure)
			}
		}
	}
	return err
}

type counter struct {
	io.Writer
	total *int
}

func (c counter) Write(p []byte) (int, error) {
	*c.total += len(p)
	return c.Writer.Write(p)
}

// Newest returns the state for a runner to start from: that of the newest good
// checkpoint, or of an empty log.
func (c *Store) Newest(ctx context.Context) *state.State {
	s, err := c.At(ctx, math.MaxUint64)
	if err != nil {
		slog.Warn("cannot check the checkpoints; reading the whole log", "err", err)
		return state.New()
	}
	return s
}

// At returns the state of the newest good checkpoint at or before a sequence,
// or else that with which history starts. It removes the bad ones that it meets.
func (c *Store) At(ctx context.Context, seq uint64) (*state.State, error) {
	start, err := c.Log.Base(ctx)
	if err != nil {
		return nil, err
	}
	if start != nil && seq < start.Seq {
		return nil, &eventlog.CompactedError{Origin: start.Origin}
	}
	for _, saved := range c.list() {
		if saved > seq || start != nil && saved <= start.Seq {
			continue
		}
		s, err := c.load(ctx, saved)
		if !errors.Is(err, errUnusable) {
			return s, err
		}
		slog.Info("dropping a checkpoint", "err", err)
		_ = os.Remove(c.path(saved)) // if it stays, it is passed over again
	}
	if start != nil {
		return OfBase(ctx, start)
	}
	return state.New(), nil
}

func (c *Store) load(ctx context.Context, seq uint64) (*state.State, error) {
	event, err := c.event(ctx, seq)
	if err != nil {
		return nil, err
	}
	s, err := ReadFile(c.path(seq))
	if err == nil && (event == nil || previous(s).Next(event) != s.Cursor.Position) {
		err = fmt.Errorf("%s is of another log, or of events that this log does not have", c.path(seq))
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnusable, err)
	}
	return s, nil
}

// event returns the log's event at a sequence, or nil if the log is shorter.
func (c *Store) event(ctx context.Context, seq uint64) (*events.Event, error) {
	_, last, err := c.Log.Bounds(ctx)
	if err != nil || seq > last {
		return nil, err
	}
	for e, err := range c.Log.Read(ctx, seq, seq) {
		return e, err
	}
	return nil, nil
}
