// Package compact drops the start of a log's history, on request or on a schedule.
//
// A compaction has four steps. An event begins it. The state at the cut is stored
// in NATS as the start of history. Another event finishes it, unless a later
// compaction has begun. Only then is anything removed, which every process does
// when it sees that event and again when it starts. So a crash at any point
// leaves a whole log.
package compact

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/audit"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/base"
	"github.com/pennant-fleet/pennant/services/internal/log/checkpoint"
)

const (
	// source is the service that writes a compaction's events.
	source = "compactor"
	// grace lets the hub's other processes fold the events that are about to go.
	// One that is still further behind exits, and starts again from the checkpoint.
	grace = 2 * time.Second
)

var errLevel = errors.New("compaction needs feature level 2, after which the hub cannot go back to v0.1.0: run `pennant version raise-level 2`")

// Compactor compacts the log of one hub process.
type Compactor struct {
	Runner      *runner.Runner
	Checkpoints *checkpoint.Store
	// Now is the clock. Nil means the system's.
	Now func() time.Time
}

// Result says what a compaction drops.
type Result struct {
	// Through is the last event to go, and Time is its time.
	Through uint64    `json:"through"`
	Time    time.Time `json:"time,omitzero"`
	// Dropped counts the events that go now, and Kept those that stay.
	Dropped uint64 `json:"dropped"`
	Kept    uint64 `json:"kept"`
}

func (c *Compactor) now() time.Time {
	if c.Now != nil {
		return c.Now()
	}
	return time.Now().UTC().Round(0)
}

// Plan says what Compact would drop.
func (c *Compactor) Plan(ctx context.Context, before events.Moment) (result Result, _ error) {
	log := c.Runner.Log
	var level int
	var dropped uint64
	if err := c.Runner.View(ctx, func(s *state.State) { level, dropped = s.Features.Level(), s.History.Through }); err != nil {
		return result, apierrors.NewServiceUnavailable(err.Error())
	}
	if level < 2 {
		return result, errLevel
	}
	through, err := audit.Cut(ctx, log, before)
	if err != nil {
		return result, err
	}
	start, err := log.Base(ctx)
	if err != nil {
		return result, err
	}
	// A base of an unfinished compaction has dropped nothing yet. That of a restore has.
	if start != nil && start.ID == 0 {
		dropped = start.Seq
	}
	result = Result{Through: through, Dropped: through - min(dropped, through), Kept: max(c.Runner.Cursor().Seq, through) - through}
	if start != nil && start.Seq == through {
		result.Time = start.Time
		return result, nil
	}
	for e, err := range log.Read(ctx, through, through) {
		if err != nil {
			return result, err
		}
		result.Time = e.Time
	}
	return result, nil
}

// Compact drops the commits before a moment. The author may be empty.
func (c *Compactor) Compact(ctx context.Context, before events.Moment, author string) (Result, error) {
	result, err := c.Plan(ctx, before)
	if err != nil {
		return result, err
	}
	if result.Dropped > 0 {
		if err := c.cut(ctx, result.Through, author); err != nil {
			return result, err
		}
	}
	if err := c.tidy(ctx); err != nil {
		return result, fmt.Errorf("history starts at event %d, but some of the older data is still there, and the hub will try again: %w", result.Through, err)
	}
	return result, nil
}

func (c *Compactor) cut(ctx context.Context, through uint64, author string) error {
	past, err := audit.NewPast(c.Runner.Log, c.Checkpoints.At).At(ctx, events.Moment{Seq: through}.String())
	if err != nil {
		return err
	}
	writer, alone := c.Runner.Writer(source), false
	id, err := writer.Write(ctx, func(s *state.State) ([]*events.Event, error) {
		if s.History.Through >= through {
			return nil, errOvertaken
		}
		alone = len(s.Features.Processes) <= 1
		return []*events.Event{{Author: author, Time: c.now(), Data: &events.CompactionBegan{Through: through}}}, nil
	})
	if err != nil {
		return err
	}
	if !alone {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(grace):
		}
	}
	if err := c.Runner.Log.Rebase(ctx, id, checkpoint.StartOf(past)); err != nil {
		return err
	}
	_, err = writer.Write(ctx, func(s *state.State) ([]*events.Event, error) {
		if s.History.Began != id {
			return nil, errOvertaken
		}
		return []*events.Event{{Cause: id, Time: c.now(), Data: &events.CompactionFinished{Through: through}}}, nil
	})
	return err
}

var errOvertaken = errors.New("another compaction has overtaken this one")

// tidy removes what the last compaction has dropped.
func (c *Compactor) tidy(ctx context.Context) error {
	var history state.History
	c.Runner.Read(func(s *state.State) { history.Finished, history.Through = s.History.Finished, s.History.Through })
	if history.Finished == 0 {
		return nil
	}
	return errors.Join(c.Checkpoints.DropThrough(history.Through), c.Runner.Log.Tidy(ctx, history.Finished))
}

// MinAge is the least history that a schedule may keep.
const MinAge = time.Hour

// Due compacts the log if it holds clearly more than keep of history. The slack
// is a tenth of keep, and at most a week.
func (c *Compactor) Due(ctx context.Context, keep time.Duration) error {
	origin, err := c.Runner.Log.Origin(ctx)
	if err != nil {
		return err
	}
	if due, err := c.overdue(ctx, origin, c.now().Add(-keep-min(keep/10, 7*24*time.Hour))); !due || err != nil {
		return err
	}
	result, err := c.Compact(ctx, events.Moment{Time: c.now().Add(-keep)}, "")
	if err == nil && result.Dropped > 0 {
		slog.Info("compacted the log", "through", result.Through, "dropped", result.Dropped, "kept", result.Kept)
	}
	return err
}

// overdue reports whether the first event of history is no later than a time.
func (c *Compactor) overdue(ctx context.Context, origin base.Origin, limit time.Time) (bool, error) {
	first := origin.Seq + 1
	for e, err := range c.Runner.Log.Read(ctx, first, min(first, c.Runner.Cursor().Seq)) {
		return err == nil && !e.Time.After(limit), err
	}
	return false, nil
}
