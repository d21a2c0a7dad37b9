// Package audit reads the log for people: it filters and serves it, finds the
// state at a past moment and the causes of an event, and checks that the
// recorded decisions are those that this release makes.
package audit

import (
	"context"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/log/base"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
)

// Source is a stored log: a hub's, or an exported File.
type Source interface {
	// Read yields the events from one sequence through another. A hub's log waits
	// for those that are not there yet.
	Read(ctx context.Context, from, through uint64) iter.Seq2[*events.Event, error]
	// Bounds gives the last sequence. The first only says where archives end.
	Bounds(ctx context.Context) (first, last uint64, err error)
	// Origin gives the checkpoint with which a compacted history starts.
	Origin(ctx context.Context) (base.Origin, error)
}

// Replayer yields chosen events: an events.Client, or a Reader.
type Replayer interface {
	Replay(ctx context.Context, options events.ReplayOptions) iter.Seq2[*events.Event, error]
}

// Reader chooses events from a source.
type Reader struct{ Source }

// Replay implements Replayer.
func (r Reader) Replay(ctx context.Context, options events.ReplayOptions) iter.Seq2[*events.Event, error] {
	return func(yield func(*events.Event, error) bool) {
		sel, err := r.choose(ctx, options)
		if err != nil {
			yield(nil, err)
			return
		}
		if file, isFile := r.Source.(*File); isFile && options.Checkpoint {
			for e, err := range file.opening() {
				if !yield(e, err) || err != nil {
					return
				}
			}
		}
		for e, err := range r.Read(ctx, sel.from, sel.through) {
			if err == nil {
				e, err = sel.pass(e)
			}
			if (e != nil || err != nil) && !yield(e, err) || err != nil {
				return
			}
		}
	}
}

// selection is a stretch of the log and a filter for it.
type selection struct {
	from, through uint64
	// last is where the log ended when the selection was made.
	last uint64
	filter
}

func (r Reader) choose(ctx context.Context, options events.ReplayOptions) (sel selection, err error) {
	if err := options.Check(); err != nil {
		return sel, err
	}
	if sel.filter, err = newFilter(options); err != nil {
		return sel, err
	}
	if _, sel.last, err = r.Bounds(ctx); err != nil {
		return sel, unavailable(err)
	}
	origin, err := r.Origin(ctx)
	if err != nil {
		return sel, unavailable(err)
	}
	sel.through = sel.last
	if !options.To.IsZero() {
		if sel.through, err = resolve(ctx, r, options.To, origin, sel.last); err != nil {
			return sel, err
		}
		sel.through = min(sel.through, sel.last)
	}
	sel.from = origin.Seq + 1
	switch from := options.From; {
	case options.Tail != 0:
		sel.from = max(sel.from, sel.through-min(options.Tail, sel.through)+1)
	case from.Seq != 0 && from.Seq <= origin.Seq:
		// A reader that goes on from a sequence must not skip events unawares.
		return sel, &eventlog.CompactedError{Origin: origin}
	case from.Seq != 0:
		sel.from = from.Seq
	case from.Time.After(origin.Time):
		sel.from, err = resolve(ctx, r, events.Moment{Time: from.Time.Add(-time.Nanosecond)}, origin, sel.last)
		sel.from++
	}
	if err == nil && sel.wantsEdits() {
		sel.edits, err = r.findEdits(ctx, options.Placement, sel.from, min(sel.last, sel.through+answerWithin))
	}
	if options.Follow {
		sel.through = math.MaxUint64
	}
	return sel, err
}

// resolve returns a moment's sequence: for a time, the last event up to it, or
// 0. It bisects, so among events that several clocks have stamped it may be off
// by as much as they disagree.
func resolve(ctx context.Context, source Source, at events.Moment, origin base.Origin, last uint64) (uint64, error) {
	if at.Seq != 0 && at.Seq < origin.Seq || at.Seq == 0 && at.Time.Before(origin.Time) {
		return 0, &eventlog.CompactedError{Origin: origin}
	}
	if at.Seq != 0 {
		return at.Seq, nil
	}
	low, high := origin.Seq, last
	// Probing from the end, in growing steps, spares the archives for a recent time.
	for step := uint64(1); low < high; step = min(16*step, last) {
		probe := high - min(step-1, (high-low)/2)
		e, err := one(source.Read(ctx, probe, probe), probe)
		if err != nil {
			return 0, err
		}
		if e.Time.After(at.Time) {
			high = probe - 1
		} else {
			low = probe
		}
	}
	return low, nil
}

// one returns the only event of a read.
func one(read iter.Seq2[*events.Event, error], seq uint64) (*events.Event, error) {
	for e, err := range read {
		return e, err
	}
	return nil, &missingError{seq}
}

type missingError struct{ seq uint64 }

func (e *missingError) Error() string { return fmt.Sprintf("this log does not show event %d", e.seq) }
