// Package hooks runs the hooks of Helm and Argo CD, and lets a placement's objects
// through in the order of their sync waves. Each step is stored before it is taken,
// so a restarted agent goes on where it stopped and runs no hook twice.
package hooks

import (
	"context"
	"log/slog"
	"sync"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/health"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/keep"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/persist"
)

// Runner carries out the sequences of all placements.
type Runner struct {
	Client    *kube.Client
	Catalog   *kube.Catalog
	Guard     *keep.Guard
	Pods      *health.Pods
	Inventory *inventory.Inventory
	Saver     *persist.Saver
	Hub       inventory.Hub
	Log       *slog.Logger
	// Namespace is the agent's own, to which no hook may write.
	Namespace string
}

// Run works until ctx ends. Placements do not wait for each other.
func (r *Runner) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	// turns lets a placement's new sequence wait until the one that it replaces has stopped.
	turns := map[events.PlacementID]*sync.Mutex{}
	for {
		begun, ok := r.Inventory.AwaitSequences(ctx)
		if !ok {
			return
		}
		for _, s := range begun {
			if turns[s.Placement] == nil {
				turns[s.Placement] = &sync.Mutex{}
			}
			turn := turns[s.Placement]
			ctx, cancel := context.WithCancel(ctx)
			running.Go(func() {
				select {
				case <-s.Replaced:
					cancel()
				case <-ctx.Done():
				}
			})
			running.Go(func() {
				defer cancel()
				turn.Lock()
				defer turn.Unlock()
				// A sequence that fails has said why, and holds the rest back until it is replaced.
				if (&sequence{Runner: r, Sequence: s}).run(ctx) == nil {
					s.Finish()
				}
			})
		}
	}
}
