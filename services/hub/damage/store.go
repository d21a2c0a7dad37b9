// Package damage finds damage to what a hub stores, and repairs it. There are
// three checks: of NATS's files before the embedded server may touch them, of
// the folded log against how far it had reached, and of everything in the
// background while the hub runs.
package damage

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/blocks"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/log/reached"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
)

// Store is the folder in which one NATS server keeps the hub's streams.
type Store string

func (s Store) stream(name string) blocks.Stream {
	return blocks.Stream(filepath.Join(bus.StreamsDir(string(s)), name))
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", eventlog.ErrDamaged, fmt.Sprintf(format, args...))
}

func describe(stream blocks.Stream, flaw *blocks.Flaw) string {
	if flaw.Err != nil {
		return flaw.Err.Error()
	}
	return fmt.Sprintf("%s has %d bad bytes at offset %d", stream.Path(flaw.Block), len(flaw.Bytes), flaw.Offset)
}

// extent is what the files of a stream hold.
type extent struct {
	// first and last are sequences of messages, or 0 if there are none.
	first, last uint64
	// whole is the last sequence that ends a commit.
	whole uint64
	// tail is where an unfinished write begins, if the stream ends in one.
	tail *blocks.Place
}

// inspect reads a stream's files, and returns an error for any flaw but a torn
// end. A gap is a flaw only in the log and in the start of its history.
func (s Store) inspect(name string) (x extent, err error) {
	stream, isLog := s.stream(name), name == eventlog.StreamName
	unbroken := isLog || isBase(name)
	var removed uint64
	for r, flaw := range stream.All() {
		switch {
		case flaw != nil && !flaw.Torn:
			return x, damaged("%s", describe(stream, flaw))
		case flaw != nil:
			if x.tail == nil {
				x.tail = &flaw.Place
			}
		case r.Removed:
			removed = max(removed, r.Seq)
		case unbroken && r.Seq != x.last+1 && (x.last != 0 || !isLog):
			return x, damaged("in %s, number %d follows number %d", stream.Path(r.Block), r.Seq, x.last)
		default:
			x.add(r, !isLog || endsCommit(r))
		}
	}
	if isLog && removed > x.last {
		return x, damaged("NATS has dropped events %d to %d", x.last+1, removed)
	}
	if err := stream.CheckSettings(); err != nil && x.last != 0 {
		return x, damaged("%v", err)
	}
	return x, nil
}

func (x *extent) add(r *blocks.Record, endsCommit bool) {
	if x.first == 0 {
		x.first = r.Seq
	}
	x.last = r.Seq
	if endsCommit {
		x.whole, x.tail = r.Seq, nil
	} else if x.tail == nil {
		x.tail = &blocks.Place{Block: r.Block, Offset: r.Offset}
	}
}

func endsCommit(r *blocks.Record) bool { return !r.HasHeader(eventlog.RemainingHeader) }

// irreplaceable reports whether a stream holds history or secret values. The
// others hold what their writers will write again, or what only spares work.
func irreplaceable(stream string) bool {
	return stream == eventlog.StreamName || stream == vault.StreamName || isBase(stream)
}

// Prepare readies the store of a stopped server for its start, or refuses it
// with every file as it was. It removes a write that a crash or a full disk
// interrupted, since nobody was told that it had been stored.
func (s Store) Prepare(mark reached.Mark) error {
	extents, spoilt := map[string]extent{}, map[string]error{}
	for _, name := range s.streams() {
		switch x, err := s.inspect(name); {
		case err == nil:
			extents[name] = x
		case irreplaceable(name):
			return err
		default:
			spoilt[name] = err
		}
	}
	log := extents[eventlog.StreamName]
	if log.whole < mark.Seq {
		return shortOf(log.whole, mark)
	}
	// Without a mark, only NATS's copy of a batch in progress shows that it was not acknowledged.
	if log.tail != nil && !mark.Known() && !s.stream(eventlog.StreamName).Staged() {
		return damaged("it ends in the middle of the write after event %d", log.whole)
	}
	for name, x := range extents {
		if x.tail == nil {
			continue
		}
		// If an event needs what is cut from another stream, a later check finds it missing.
		slog.Warn("dropping an interrupted write", "stream", name, "after", x.whole)
		if err := s.stream(name).Cut(*x.tail); err != nil {
			return err
		}
	}
	for name, why := range spoilt {
		slog.Warn("removing a damaged stream that holds no history; check the disk", "stream", name, "err", why)
		if err := os.RemoveAll(string(s.stream(name))); err != nil {
			return err
		}
	}
	return nil
}

// inspectHistory returns an error for a flaw in a stream that is irreplaceable.
func (s Store) inspectHistory() error {
	for _, name := range s.streams() {
		if !irreplaceable(name) {
			continue
		}
		if _, err := s.inspect(name); err != nil {
			return err
		}
	}
	return nil
}

func shortOf(last uint64, mark reached.Mark) error {
	if last == 0 {
		return damaged("it is empty, and had reached event %d", mark.Seq)
	}
	return damaged("it ends at event %d, and had reached event %d", last, mark.Seq)
}

// MarkOf returns the mark of a state.
func MarkOf(s *state.State) reached.Mark {
	return reached.Mark{Cursor: s.Cursor, Restores: s.Restores.Skipped}
}

// CheckEnd returns an error unless a state that has caught up with the log has
// passed through the mark, or has been restored since.
func CheckEnd(s *state.State, mark reached.Mark) error {
	hash, recent := s.HashAt(mark.Seq)
	switch {
	case !mark.Known() || s.Cursor.Log == mark.Log && s.Restores.Skipped > mark.Restores:
		return nil
	case s.Cursor.Log != mark.Log && s.Cursor.Seq > 0:
		return damaged("it is the log %s, and this data folder is of the log %s", s.Cursor.Log, mark.Log)
	case s.Cursor.Seq < mark.Seq:
		return shortOf(s.Cursor.Seq, mark)
	case recent && hash != mark.Hash:
		return damaged("its events up to %d are not those that it had", mark.Seq)
	}
	return nil
}
