// Package checkpoint saves the state now and then, so that a start, or a look at
// the past, folds only the events since. A checkpoint is never more than a
// shortcut: one that cannot be trusted is passed over, and the log is read.
package checkpoint

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/log/gzfile"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

const suffix = ".json.gz"

// errUnusable marks a checkpoint that will never do, unlike one that could not
// be checked.
var errUnusable = errors.New("unusable")

// Store is one process's folder of checkpoints.
type Store struct {
	Dir string
	Log *eventlog.Log
}

// header is a checkpoint's first line. The state's JSON follows.
type header struct {
	Build  string        `json:"build"`
	Cursor events.Cursor `json:"cursor"`
	// Previous is the position before Cursor, so that one event of the log
	// shows whether the checkpoint is of its history.
	Previous events.Position `json:"previous"`
}

// build names the code that a state's layout belongs to.
func build() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return version.Release + " " + info.Main.Version
	}
	return version.Release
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

// Save writes a checkpoint of a state that holds still, and returns its size
// before compression.
func (c *Store) Save(s *state.State) (size int, err error) {
	if s.Cursor.Seq == 0 {
		return 0, errors.New("an empty log has no checkpoint")
	}
	h := header{Build: build(), Cursor: s.Cursor, Previous: events.Position{Seq: s.Cursor.Seq - 1}}
	h.Previous.Hash, _ = s.HashAt(h.Previous.Seq)
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return 0, err
	}
	err = gzfile.Write(c.path(s.Cursor.Seq), func(w io.Writer) error {
		return errors.Join(json.NewEncoder(w).Encode(h), s.Save(counter{w, &size}))
	})
	return size, err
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
// or of an empty log. It removes the bad ones that it meets.
func (c *Store) At(ctx context.Context, seq uint64) (*state.State, error) {
	for _, saved := range c.list() {
		if saved > seq {
			continue
		}
		s, err := c.load(ctx, saved)
		if !errors.Is(err, errUnusable) {
			return s, err
		}
		slog.Info("dropping a checkpoint", "err", err)
		_ = os.Remove(c.path(saved)) // if it stays, it is passed over again
	}
	return state.New(), nil
}

func (c *Store) load(ctx context.Context, seq uint64) (s *state.State, err error) {
	event, err := c.event(ctx, seq)
	if err != nil {
		return nil, err
	}
	err = gzfile.Read(c.path(seq), func(r *bufio.Reader) error {
		var h header
		line, err := r.ReadSlice('\n')
		switch {
		case err != nil || json.Unmarshal(line, &h) != nil:
			return errors.New("it is damaged")
		case h.Build != build():
			return fmt.Errorf("it was written by Pennant %s", h.Build)
		case event == nil || h.Previous.Next(event) != h.Cursor.Position:
			return errors.New("it is of another log, or of events that this log does not have")
		}
		return nil
	})
	// Only now is the checksum known to be right, and the state safe to index.
	if err == nil {
		err = gzfile.Read(c.path(seq), func(r *bufio.Reader) (err error) {
			if _, err = r.ReadSlice('\n'); err == nil {
				s, err = state.Restore(r)
			}
			return err
		})
	}
	if err == nil {
		err = s.Features.Readable()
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
