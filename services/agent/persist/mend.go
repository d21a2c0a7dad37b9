package persist

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/store"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

// mendEvery bounds how often the store is checked. The agent's own trimming also prompts checks.
const mendEvery = time.Second

// Mend stores the agent's identity and state again whenever the member loses
// them, until ctx ends. That happens when the agent's namespace is deleted, or
// the member is restored from a backup.
func (s *Saver) Mend(ctx context.Context, log *slog.Logger) {
	var watching sync.WaitGroup
	defer watching.Wait()
	doubt := wake.New()
	watching.Go(func() { s.store.Watch(ctx, doubt.Send) })
	for failing := false; doubt.Wait(ctx); kube.Sleep(ctx, mendEvery) {
		err := s.mend(ctx, log)
		if err != nil {
			doubt.Send()
			if !failing && ctx.Err() == nil {
				log.Warn("the agent cannot make sure that its identity and state are stored, and keeps trying", "error", err)
			}
		}
		failing = err != nil
	}
}

func (s *Saver) mend(ctx context.Context, log *slog.Logger) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The journal goes first: if it shows a second agent, that one's identity must not be overwritten.
	entries, lost, err := s.journal.Verify(ctx)
	if errors.Is(err, store.ErrFenced) {
		s.fenced(err)
	}
	if err != nil {
		return err
	}
	if lost {
		log.Warn("the member has lost the agent's state, which is stored again")
		if earlier, err := merge(entries); err == nil { // A state that cannot be read has nothing to add.
			s.inventory.Revive(earlier)
		}
		s.inventory.Touch() // If the write fails, the next save finishes it.
		err = s.write(ctx, true)
	}
	return errors.Join(err, s.store.MendIdentity(ctx))
}
