package hub

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/services/hub/damage"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/checkpoint"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/log/reached"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
)

const (
	checkpointsFolder = "checkpoints"
	// swapFolder exists while a repair replaces the files.
	swapFolder = "repair.unfinished"

	watchInterval = time.Second
	// tornAfter is how long the log may end in the middle of a commit.
	tornAfter = 10 * time.Second
)

// stuckAfter is how long the fold may stand still behind the log before the
// process fails its liveness probe. Tests shorten it.
var stuckAfter = time.Minute

// integrity is what a process knows of the soundness of its log.
type integrity struct {
	// mark is how far the log had reached when the process started.
	mark reached.Mark
	// folded mirrors the fold's sequence, so that it can be read while the fold hangs.
	folded atomic.Uint64
	stuck  atomic.Bool
	// caughtUp is set once the fold has first reached the end of the log.
	caughtUp atomic.Bool
}

// store returns the embedded server's store, or nothing if NATS is external.
func (o *Options) store() damage.Store {
	if o.NATS != "" {
		return ""
	}
	return damage.Store(filepath.Join(o.Data, StoreFolder))
}

// checkFiles refuses damaged files before the embedded server can make them worse.
func (h *Hub) checkFiles(context.Context) (err error) {
	o := &h.options
	if err := checkNoRepair(o.Data); err != nil {
		return err
	}
	if h.integrity.mark, err = reached.Read(filepath.Join(o.Data, reached.FileName)); err != nil || o.NATS != "" {
		return err
	}
	return o.store().Prepare(h.integrity.mark)
}

// checkLogExists refuses external servers that have lost the log, before the hub
// makes an empty one, into which no backup could be restored.
func (h *Hub) checkLogExists(ctx context.Context) error {
	js, err := jetstream.New(h.Bus.Log)
	if err != nil || !h.integrity.mark.Known() {
		return err
	}
	if _, err := js.Stream(ctx, eventlog.StreamName); errors.Is(err, jetstream.ErrStreamNotFound) {
		return damage.CheckEnd(state.New(), h.integrity.mark)
	}
	return nil
}

// startingState returns the newest checkpoint that the log bears out. The store
// removes those that are ahead of the log, so it is kept away from a log that may
// have lost its end: they would be the only copy of what is lost.
func (h *Hub) startingState(ctx context.Context, log *eventlog.Log) *state.State {
	if _, last, err := log.Bounds(ctx); err != nil || last < h.integrity.mark.Seq {
		return (&checkpoint.Store{Log: log}).Newest(ctx)
	}
	return h.checkpoints.Newest(ctx)
}

// catchUp folds the log, checks that it has lost nothing since the last run, and
// from then on records how far it has reached.
func (h *Hub) catchUp(ctx context.Context) (err error) {
	h.Runner.Observe(func(s *state.State, _ *state.Change) { h.integrity.folded.Store(s.Cursor.Seq) })
	h.spawn(ctx, "watch the log", h.watchLog)
	if err := h.Runner.Sync(ctx); err != nil {
		return err
	}
	h.integrity.caughtUp.Store(true)
	var holders vault.Holders
	var restored bool
	h.Runner.Read(func(s *state.State) {
		holders, err = vault.HoldersIn(s), damage.CheckEnd(s, h.integrity.mark)
		restored = h.integrity.mark.Known() && s.Restores.Skipped > h.integrity.mark.Restores
	})
	if err == nil && restored {
		err = h.checkpoints.DropThrough(eventlog.Forever)
	}
	if err != nil {
		return err
	}
	if h.vault != nil && h.options.NATS == "" {
		if err := h.checkValues(ctx, holders); err != nil {
			return err
		}
	}
	file, err := reached.Open(filepath.Join(h.options.Data, reached.FileName))
	if err != nil {
		return err
	}
	// Observers run before anyone learns of a commit, so the mark is never behind an acknowledgement.
	stop := h.Runner.Observe(func(s *state.State, _ *state.Change) { file.Set(damage.MarkOf(s)) })
	h.closers = append(h.closers, func() {
		stop()
		_ = file.Close() // A mark that lags is safe.
	})
	h.spawn(ctx, "record how far the log has reached", file.Run)
	return h.Runner.Start(ctx)
}

// checkValues refuses a store that has lost secret values since the last run.
// There is no mark after a restore or a repair, which have named their losses.
func (h *Hub) checkValues(ctx context.Context, holders vault.Holders) error {
	lost, err := h.vault.NewlyLost(ctx, holders)
	if err != nil || len(lost) == 0 {
		return err
	}
	first := state.SortedKeys(lost)[0]
	if h.integrity.mark.Known() {
		return fmt.Errorf("%w: secret values of %s are gone", eventlog.ErrDamaged, first)
	}
	slog.Error("secret values are lost: see `pennant doctor`", "objects", len(lost), "first", first)
	return h.vault.WriteOff(ctx, lost)
}

// watchLog stops the hub if its log or its disk has failed, and notes a fold that hangs.
func (h *Hub) watchLog(ctx context.Context) error {
	var before uint64
	for moved := time.Now(); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(watchInterval):
		}
		if err := h.Bus.Failed(); err != nil {
			return err
		}
		_, last, err := h.Runner.Log.Bounds(ctx)
		if errors.Is(err, eventlog.ErrDamaged) {
			return err
		}
		// A log that is away fails readiness alone, since a restart would not help.
		if folded := h.integrity.folded.Load(); err != nil || folded >= last || folded != before {
			before, moved = folded, time.Now()
		}
		h.integrity.stuck.Store(time.Since(moved) > stuckAfter)
		if h.integrity.stuck.Load() && !h.integrity.caughtUp.Load() {
			// No probe is served yet, so nothing else would tell of it.
			return fmt.Errorf("%w: nothing after event %d could be read for %s", eventlog.ErrDamaged, before, stuckAfter)
		}
		if time.Since(moved) > tornAfter && h.endsTorn(ctx, last) {
			return fmt.Errorf("%w: it ends in the middle of a write, at event %d", eventlog.ErrDamaged, last)
		}
	}
}

// endsTorn reports whether last is not the end of a commit, and yet stays the end of the log.
func (h *Hub) endsTorn(ctx context.Context, last uint64) bool {
	for e, err := range h.Runner.Log.Scan(ctx, last, last) {
		if err != nil || e.Remaining == 0 {
			return false
		}
	}
	time.Sleep(watchInterval)
	_, still, err := h.Runner.Log.Bounds(ctx)
	return err == nil && still == last
}

// alive fails if only a restart can make the process serve again.
func (h *Hub) alive(context.Context) error {
	if h.integrity.stuck.Load() {
		return fmt.Errorf("the process has folded nothing after event %d for over %s", h.integrity.folded.Load(), stuckAfter)
	}
	return h.Bus.Failed()
}

// advise adds what to do to an error that says that the log is damaged.
func (o *Options) advise(err error) error {
	switch {
	case !errors.Is(err, eventlog.ErrDamaged) && !errors.Is(err, state.ErrDamaged):
		return err
	case o.NATS != "":
		return fmt.Errorf("%w\nStop the hub and its NATS servers, and see `pennant repair --help`. If the log was replaced on purpose, remove %s",
			err, filepath.Join(o.Data, reached.FileName))
	}
	return fmt.Errorf("%w\nRun `pennant repair --data %s`: it keeps a copy, saves all that can be read and says what is lost", err, o.Data)
}

func checkNoRepair(data string) error {
	if _, err := os.Stat(filepath.Join(data, swapFolder)); err != nil {
		return nil
	}
	return fmt.Errorf("a repair was cut short: finish it with `pennant repair --data %s`", data)
}
