package audit

import (
	"context"
	"encoding/binary"
	"iter"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
)

const (
	// Getting one event by its sequence costs about as much as scanning this many.
	getCost = 8
	// gets is how many events are asked for at once, and window how many are held.
	gets, window = 8, 256
)

// A topic is something by which events are looked up.
type topic struct {
	kind byte
	name string
}

func aboutPlacement(id events.PlacementID) topic { return topic{'p', string(id)} }
func revisionsOf(id events.PlacementID) topic    { return topic{'r', string(id)} }
func editsOf(key events.Key) topic               { return topic{'e', string(key)} }

// postings lists the events of each topic, as the steps between their sequences.
type postings map[topic]*posting

type posting struct {
	steps []byte
	last  uint64
}

func (all postings) add(e *events.Event) {
	note := func(t topic) {
		if all[t] == nil {
			all[t] = new(posting)
		}
		if p := all[t]; e.Seq > p.last {
			p.steps, p.last = binary.AppendUvarint(p.steps, e.Seq-p.last), e.Seq
		}
	}
	if data, known := e.Data.(events.Logged); known {
		for _, id := range data.Scope().Placements {
			note(aboutPlacement(id))
		}
	}
	if e.Type == cutType || e.Type == renderedType {
		note(revisionsOf(events.PlacementID(e.Subject)))
	} else if isEdit(e.Type) {
		note(editsOf(events.Key(e.Subject)))
	}
}

func (all postings) appendTo(seqs []uint64, t topic) []uint64 {
	if all[t] == nil {
		return seqs
	}
	for seq, steps := uint64(0), all[t].steps; len(steps) > 0; {
		step, width := binary.Uvarint(steps)
		seq, steps = seq+step, steps[width:]
		seqs = append(seqs, seq)
	}
	return seqs
}

// indexedLog is a hub's log with an index in memory, of a few bytes for each event. The fold
// feeds it. Events from before the process started are added when they are first asked for.
type indexedLog struct {
	*eventlog.Log
	// backfilling is held while older events are read.
	backfilling chan struct{}

	mu sync.Mutex
	// parts cover the events after some sequence, through another. The last part grows.
	parts          []postings
	after, through uint64
}

func newIndexedLog(hub *runner.Runner) *indexedLog {
	l := &indexedLog{Log: hub.Log, backfilling: make(chan struct{}, 1)}
	hub.Observe(func(s *state.State, change *state.Change) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.through = s.Cursor.Seq
		// Starting afresh forgets what a compaction drops.
		if change == nil || slices.ContainsFunc(change.Events, isCompaction) {
			l.parts, l.after = []postings{{}}, l.through
			return
		}
		for _, e := range change.Events {
			l.parts[len(l.parts)-1].add(e)
		}
	})
	return l
}

// namesPlacements is false of the edits of other objects, which hold most of a log's
// bytes. The index knows those by their subject, so they need no decoding.
func namesPlacements(e *events.Event) bool {
	_, isPlacement := events.Key(e.Subject).Placement()
	return e.Type != appliedType || isPlacement
}

func isCompaction(e *events.Event) bool {
	_, is := e.Data.(*events.CompactionBegan)
	return is
}

// backfill makes the index reach back to a sequence, unless a compaction comes in between.
func (l *indexedLog) backfill(ctx context.Context, from uint64) error {
	select {
	case l.backfilling <- struct{}{}:
		defer func() { <-l.backfilling }()
	case <-ctx.Done():
		return ctx.Err()
	}
	l.mu.Lock()
	after, older := l.after, postings{}
	l.mu.Unlock()
	for e, err := range l.Scan(ctx, from, after) {
		if err == nil && namesPlacements(e) {
			err = e.Decode()
		}
		if err != nil {
			return err
		}
		older.add(e)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.after == after && from <= after {
		l.parts, l.after = slices.Insert(l.parts, 0, older), from-1
	}
	return nil
}

// lookUp returns the events of some topics and the further ones, sorted, in the part
// of a stretch that the index covers. That part ends at covered, which is 0 if there is none.
func (l *indexedLog) lookUp(from, through uint64, topics []topic, further []uint64) (seqs []uint64, covered uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if from <= l.after {
		return nil, 0
	}
	covered = min(through, l.through)
	// A reader takes the last event as the sign that it has caught up.
	seqs = append(slices.Clone(further), covered)
	for _, part := range l.parts {
		for _, t := range topics {
			seqs = part.appendTo(seqs, t)
		}
	}
	seqs = slices.DeleteFunc(seqs, func(seq uint64) bool { return seq < from || seq > covered })
	slices.Sort(seqs)
	return slices.Compact(seqs), covered
}

// scanFor is Scan, but may leave out events that are neither of some topics nor among further.
func (l *indexedLog) scanFor(ctx context.Context, from, through uint64, topics []topic, further []uint64) iter.Seq2[*events.Event, error] {
	return func(yield func(*events.Event, error) bool) {
		pass := func(read iter.Seq2[*events.Event, error]) bool {
			for e, err := range read {
				if !yield(e, err) || err != nil {
					return false
				}
			}
			return true
		}
		first, last, err := l.Bounds(ctx)
		// The archive can only be read in order.
		indexed := max(from, first)
		// Filling in the index must not cost much more than the scan that it replaces.
		if err == nil && through >= indexed && min(through, last)-indexed >= (last-indexed)/2 {
			err = l.backfill(ctx, indexed)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		if seqs, covered := l.lookUp(indexed, through, topics, further); covered >= indexed && uint64(len(seqs))*getCost < covered-indexed {
			if !pass(l.Scan(ctx, from, indexed-1)) || !pass(l.get(ctx, seqs)) {
				return
			}
			from = covered + 1
		}
		pass(l.Scan(ctx, from, through))
	}
}

func (l *indexedLog) get(ctx context.Context, seqs []uint64) iter.Seq2[*events.Event, error] {
	return func(yield func(*events.Event, error) bool) {
		for seqs := range slices.Chunk(seqs, window) {
			got := make([]*events.Event, len(seqs))
			var getters errgroup.Group
			getters.SetLimit(gets)
			for i, seq := range seqs {
				getters.Go(func() (err error) {
					got[i], err = one(l.Scan(ctx, seq, seq), seq)
					return err
				})
			}
			if err := getters.Wait(); err != nil {
				yield(nil, err)
				return
			}
			for _, e := range got {
				if !yield(e, nil) {
					return
				}
			}
		}
	}
}
