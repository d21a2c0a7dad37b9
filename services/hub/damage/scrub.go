package damage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/backup"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/checkpoint"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
)

const (
	// The background check rests for minRest, or for restFactor times as long as
	// it took, so that it uses about a hundredth of the time whatever the log's size.
	minRest    = time.Minute
	restFactor = 100
	// firstRest leaves the first seconds to the agents that reconnect.
	firstRest = 15 * time.Second
)

// Scrubber checks, while the hub runs, that all that is stored can still be read.
type Scrubber struct {
	Runner      *runner.Runner
	Checkpoints *checkpoint.Store
	// Vault is nil in a process that is to check only its own checkpoints.
	Vault *vault.Vault
	// Store is the embedded server's. It is empty if NATS is external.
	Store Store

	// mu lets one check run at a time, and guards saved.
	mu sync.Mutex
	// saved is the sequence at which the state was last saved because of damage.
	saved uint64
	last  atomic.Pointer[Health]
}

// Health is the result of a check.
type Health struct {
	Checked time.Time
	// Log says why some events cannot be read, and Vault which file of secret
	// values is damaged. They are nil if all is well.
	Log, Vault error
	// Copies holds, for each external server whose copy of a stream has a hole, the
	// first message that it lacks.
	Copies map[string]string
	// LostValues are the objects that have lost secret values.
	LostValues []events.Key
}

// Damaged reports whether the check found anything.
func (h *Health) Damaged() bool {
	return h.Log != nil || h.Vault != nil || len(h.Copies) > 0 || len(h.LostValues) > 0
}

// Last returns the result of the latest check, or nil before the first has ended.
func (c *Scrubber) Last() *Health { return c.last.Load() }

// Run checks again and again until ctx ends.
func (c *Scrubber) Run(ctx context.Context) error {
	for rest := firstRest; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rest):
		}
		began := time.Now()
		_, err := c.Check(ctx)
		rest = max(minRest, restFactor*time.Since(began))
		if err != nil && ctx.Err() == nil {
			slog.Warn("cannot check the stored data; will try again", "err", err)
			rest = minRest
		}
	}
}

// Check reads everything once. An error means that it could not, and says nothing of damage.
func (c *Scrubber) Check(ctx context.Context) (*Health, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	dropped := c.dropBadCheckpoints()
	h, err := c.look(ctx)
	if err == nil && h.Damaged() {
		// A trim or an erasure in the middle of the check can look like damage once.
		h, err = c.look(ctx)
	}
	if err != nil {
		return nil, err
	}
	if before := c.last.Swap(h); h.Damaged() && (before == nil || !before.Damaged()) {
		slog.Error("stored data is damaged: see `pennant doctor`", "log", h.Log, "vault", h.Vault, "servers", h.Copies, "objects", len(h.LostValues))
	}
	// The state in memory is intact. With it on disk, a repair loses none of it.
	if seq := c.Runner.Cursor().Seq; dropped || h.Log != nil && seq != c.saved {
		if err := c.Checkpoints.SaveNow(c.Runner); err != nil {
			slog.Warn("cannot save a checkpoint", "err", err)
		} else {
			c.saved = seq
		}
	}
	return h, nil
}

func (c *Scrubber) dropBadCheckpoints() (dropped bool) {
	for _, path := range checkpoint.Files(c.Checkpoints.Dir) {
		if err := checkpoint.Verify(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			slog.Warn("replacing a damaged checkpoint; check the disk", "err", err)
			_ = os.Remove(path) // If it stays, it is passed over.
			dropped = true
		}
	}
	return dropped
}

func (c *Scrubber) look(ctx context.Context) (h *Health, err error) {
	h = &Health{Checked: time.Now()}
	if c.Vault == nil {
		return h, nil
	}
	if err = c.lookAtLog(ctx, h); errors.Is(err, eventlog.ErrDamaged) {
		h.Log = err
	} else if err != nil {
		return nil, err
	}
	var holders vault.Holders
	c.Runner.Read(func(s *state.State) { holders = vault.HoldersIn(s) })
	var lost vault.Lost
	if c.Store != "" {
		// Asking NATS for the values would let it cut a damaged file short.
		_, h.Vault = c.Store.inspect(vault.StreamName)
		lost = holders.Lost(newRemains([]Store{c.Store}, "").refs())
	} else if lost, err = c.Vault.AllLost(ctx, holders); err != nil {
		return nil, err
	}
	h.LostValues = state.SortedKeys(lost)
	return h, nil
}

func (c *Scrubber) lookAtLog(ctx context.Context, h *Health) (err error) {
	if c.Store != "" {
		err = c.lookAtFiles(ctx)
	} else {
		h.Copies, err = c.lookAtCopies(ctx)
	}
	if err != nil {
		return err
	}
	// The stream itself needs reading only if no one copy of it is known to be whole.
	return c.readHistory(ctx, len(h.Copies) > 0)
}

// lookAtFiles reads the embedded server's files itself, since the server would cut a damaged one short.
func (c *Scrubber) lookAtFiles(ctx context.Context) error {
	first, last, err := c.Runner.Log.Bounds(ctx)
	if err != nil {
		return err
	}
	x, err := c.Store.inspect(eventlog.StreamName)
	if err == nil && (x.first > first || x.last < last) {
		err = damaged("its files hold events %d to %d, and should hold %d to %d", x.first, x.last, first, last)
	}
	if err != nil {
		return err
	}
	start, err := c.Runner.Log.Base(ctx)
	if start == nil {
		return err
	}
	if _, err := c.Store.inspect(baseName(start)); err != nil {
		return err
	}
	if _, err := newRemains([]Store{c.Store}, "").openBase(baseName(start)); err != nil {
		return damaged("the start of its history cannot be read: %v", err)
	}
	return nil
}

func (c *Scrubber) lookAtCopies(ctx context.Context) (map[string]string, error) {
	names := []string{vault.StreamName, eventlog.StreamName}
	start, err := c.Runner.Log.Base(ctx)
	if err != nil {
		return nil, err
	}
	if start != nil {
		names = append(names, baseName(start))
	}
	copies := map[string]string{}
	for _, name := range names {
		lacking, err := c.Runner.Log.CheckCopies(ctx, name, name == vault.StreamName)
		if err != nil {
			return nil, err
		}
		for server, seq := range lacking {
			copies[server] = fmt.Sprintf("message %d of %s", seq, name)
		}
	}
	return copies, nil
}

// readHistory reads the events that are no longer in the stream, or all of them.
func (c *Scrubber) readHistory(ctx context.Context, all bool) error {
	log := c.Runner.Log
	first, through, err := log.Bounds(ctx)
	if err != nil {
		return err
	}
	if !all {
		through = max(first, 1) - 1
	}
	origin, err := log.Origin(ctx)
	if err != nil {
		return err
	}
	for _, err := range log.Scan(ctx, origin.Seq+1, through) {
		if err != nil {
			return err
		}
	}
	return nil
}

// BeforeBackup says what a backup must do without. On external servers it goes by
// the latest check of their copies, which takes too long to repeat.
func (c *Scrubber) BeforeBackup(ctx context.Context) (d backup.Damage) {
	if c.Store == "" {
		last := c.Last()
		if err := c.readHistory(ctx, last != nil && last.Log != nil); errors.Is(err, eventlog.ErrDamaged) {
			d.History = err
		}
		return d
	}
	h, err := c.Check(ctx)
	if err != nil {
		return d // The backup meets the same trouble, and reports it.
	}
	d.History = h.Log
	if h.Vault != nil {
		d.Values = newRemains([]Store{c.Store}, "").values
	}
	return d
}
