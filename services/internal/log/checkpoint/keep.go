package checkpoint

import (
	"context"
	"log/slog"
	"math/bits"
	"os"
	"sync/atomic"
	"time"

	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

const (
	checkInterval = time.Minute
	// minBacklog is the amount of events, in bytes, that is not worth a checkpoint.
	minBacklog = 8 << 20
	// foldCost is about how many bytes of a checkpoint are read in the time that one of events is folded.
	foldCost = 4
	// eventOverhead stands for the cost of an event apart from its data.
	eventOverhead = 1 << 10
)

// Keep saves a checkpoint whenever the events since the last one would take longer
// to fold than it takes to read, until ctx ends. So saving costs no more than the writes
// that call for it.
func (c *Store) Keep(ctx context.Context, r *runner.Runner) error {
	return c.keep(ctx, r, checkInterval)
}

func (c *Store) keep(ctx context.Context, r *runner.Runner, interval time.Duration) error {
	if err := c.DropThrough(0); err != nil {
		slog.Warn("cannot clear the folder of checkpoints", "err", err)
	}
	var saved uint64
	if seqs := c.list(); len(seqs) > 0 {
		saved = seqs[0]
	}
	var backlog atomic.Uint64
	defer r.Observe(func(s *state.State, change *state.Change) {
		if change == nil {
			backlog.Store((s.Cursor.Seq - min(saved, s.Cursor.Seq)) * eventOverhead)
			return
		}
		for _, e := range change.Events {
			backlog.Add(uint64(len(e.Raw) + eventOverhead))
		}
	})()
	for size := 0; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(interval):
		}
		if due := backlog.Load(); due >= uint64(max(minBacklog, size/foldCost)) {
			var err error
			if size, err = c.saveLive(r); err != nil {
				slog.Warn("cannot save a checkpoint; will try again", "err", err)
				continue
			}
			backlog.Add(-due)
		}
	}
}

// SaveNow saves a checkpoint of a runner's present state.
func (c *Store) SaveNow(r *runner.Runner) error {
	_, err := c.saveLive(r)
	return err
}

func (c *Store) saveLive(r *runner.Runner) (size int, err error) {
	c.changing.Lock()
	defer c.changing.Unlock()
	if size, err = c.Save(r.Copy()); err != nil {
		return 0, err
	}
	for _, seq := range surplus(c.list()) {
		_ = os.Remove(c.path(seq)) // the next round tries again
	}
	return size, nil
}

// surplus picks the checkpoints to remove from a list that starts with the
// newest. Of those whose distances from it have the same power of two, the
// oldest stays, so that a long log has few and the recent past is the quickest.
func surplus(seqs []uint64) (remove []uint64) {
	age := func(i int) int { return bits.Len64(seqs[0] - seqs[i]) }
	for i := 1; i+1 < len(seqs); i++ {
		if age(i) == age(i+1) {
			remove = append(remove, seqs[i])
		}
	}
	return remove
}
