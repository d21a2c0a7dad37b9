package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/base"
)

// A past state is as large as the present one, so few are kept, and briefly:
// enough for the pages of one status or the two sides of one diff.
const (
	keptStates = 2
	keptFor    = time.Minute
)

// Past folds a log up to past moments. It is safe for concurrent use.
type Past struct {
	log        Source
	checkpoint Checkpoint
	// turn lets one fold run at a time, and guards kept and expiry.
	turn chan struct{}
	// kept is in the order of last use.
	kept   []*state.State
	expiry *time.Timer
}

// Checkpoint returns a state of the caller's own from no later than a sequence.
type Checkpoint func(ctx context.Context, seq uint64) (*state.State, error)

// NewPast returns the past of a log. Without checkpoints it folds from the start.
func NewPast(log Source, checkpoint Checkpoint) *Past {
	if checkpoint == nil {
		checkpoint = func(context.Context, uint64) (*state.State, error) { return state.New(), nil }
	}
	p := &Past{log: log, checkpoint: checkpoint, turn: make(chan struct{}, 1)}
	p.expiry = time.AfterFunc(keptFor, func() {
		p.turn <- struct{}{}
		p.kept = nil
		<-p.turn
	})
	return p
}

// At returns the state after the commit that holds a moment, as
// events.ParseMoment reads it, or with none after the last. Callers share the
// state and must not change it.
func (p *Past) At(ctx context.Context, moment string) (*state.State, error) {
	origin, err := p.log.Origin(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	seq, last, err := p.locate(ctx, moment, origin)
	if err != nil {
		return nil, err
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	defer p.expiry.Reset(keptFor)
	p.kept = slices.DeleteFunc(p.kept, func(s *state.State) bool { return s.Cursor.Seq < origin.Seq })
	s, err := p.base(ctx, seq)
	if err != nil {
		return nil, err
	}
	if s.Cursor.Seq < seq {
		if err := foldTo(ctx, p.log, s, seq, last); err != nil {
			return nil, err
		}
	}
	p.kept = append(slices.DeleteFunc(p.kept, func(other *state.State) bool { return other.Cursor == s.Cursor }), s)
	p.kept = slices.Delete(p.kept, 0, max(0, len(p.kept)-keptStates))
	return s, nil
}

func (p *Past) locate(ctx context.Context, moment string, origin base.Origin) (seq, last uint64, err error) {
	if _, last, err = p.log.Bounds(ctx); err != nil {
		return 0, 0, unavailable(err)
	}
	if moment == "" {
		return last, last, nil
	}
	at, err := events.ParseMoment(moment)
	if err != nil {
		return 0, 0, err
	}
	if seq, err = resolve(ctx, p.log, at, origin, last); err != nil || seq == origin.Seq {
		return seq, last, err
	}
	if seq > last {
		return 0, 0, fmt.Errorf("there is no event %d: the log ends at %d", seq, last)
	}
	e, err := one(p.log.Read(ctx, seq, seq), seq)
	if err != nil {
		return 0, 0, err
	}
	return seq + uint64(e.Remaining), last, nil
}

// nearEnough is how many events are folded sooner than a checkpoint is read.
const nearEnough = 10_000

// base returns the kept state at seq, or else the nearest earlier one to fold on.
func (p *Past) base(ctx context.Context, seq uint64) (*state.State, error) {
	nearest := state.New()
	for _, s := range p.kept {
		if s.Cursor.Seq <= seq && s.Cursor.Seq > nearest.Cursor.Seq {
			nearest = s
		}
	}
	if nearest.Cursor.Seq == seq {
		return nearest, nil
	}
	if nearest.Cursor.Seq == 0 || seq-nearest.Cursor.Seq > nearEnough {
		stored, err := p.checkpoint(ctx, seq)
		if err != nil || stored.Cursor.Seq >= nearest.Cursor.Seq {
			return stored, err
		}
	}
	return nearest.Clone(), nil
}

func foldTo(ctx context.Context, log Source, s *state.State, seq, last uint64) error {
	for commit, err := range state.Commits(log.Read(ctx, s.Cursor.Seq+1, min(seq, last))) {
		if err == nil {
			_, err = s.Fold(commit)
		}
		if err != nil {
			return err
		}
	}
	if s.Cursor.Seq != seq {
		return incomplete(s, last)
	}
	return nil
}

func incomplete(s *state.State, last uint64) error {
	return fmt.Errorf("%w: it ends at event %d, and its last whole commit at %d", state.ErrDamaged, last, s.Cursor.Seq)
}

// Cut returns the end of the last whole commit before a moment. That is the
// origin's sequence if history has none.
func Cut(ctx context.Context, log Source, before events.Moment) (uint64, error) {
	origin, err := log.Origin(ctx)
	if err != nil {
		return 0, unavailable(err)
	}
	_, last, err := log.Bounds(ctx)
	if err != nil {
		return 0, unavailable(err)
	}
	seq := before.Seq - 1
	switch {
	case before.Seq > last+1:
		return 0, fmt.Errorf("there is no event %d: the log ends at %d", before.Seq, last)
	case before.Seq == 0 && !before.Time.After(origin.Time):
		return origin.Seq, nil
	case before.Seq == 0:
		if seq, err = resolve(ctx, log, events.Moment{Time: before.Time.Add(-time.Nanosecond)}, origin, last); err != nil {
			return 0, err
		}
	}
	for ; seq > origin.Seq; seq-- {
		if e, err := one(log.Read(ctx, seq, seq), seq); err != nil || e.Remaining == 0 {
			return seq, err
		}
	}
	return origin.Seq, nil
}
