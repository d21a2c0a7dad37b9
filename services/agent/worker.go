package agent

import (
	"context"
	"sync"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/apply"
	"github.com/pennant-fleet/pennant/services/agent/copies"
	"github.com/pennant-fleet/pennant/services/agent/drift"
	"github.com/pennant-fleet/pennant/services/agent/health"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/place"
	"github.com/pennant-fleet/pennant/services/agent/remove"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/agent/trial"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// workers is how many objects are worked on at once.
const workers = 16

// memory is what one turn leaves for the next on the same object. Only the worker that has the key uses it.
type memory struct {
	drift  drift.Memory
	health health.Memory
}

// memories holds the memory of each object in the inventory.
type memories struct {
	mu    sync.Mutex
	byKey map[events.Key]*memory
}

func (m *memories) of(key events.Key) *memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byKey[key] == nil {
		m.byKey[key] = &memory{}
	}
	return m.byKey[key]
}

// drop reports whether the object has had a turn.
func (m *memories) drop(key events.Key) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	had := m.byKey[key] != nil
	delete(m.byKey, key)
	return had
}

// dropped forgets an object that has left the inventory.
func (a *Agent) dropped(key events.Key) {
	if a.memories.drop(key) {
		a.hub.SetCopy(key, nil)
	}
}

// work takes turns on queued objects until ctx ends.
func (a *Agent) work(ctx context.Context) {
	for {
		key, shutDown := a.queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		if t := a.inventory.Begin(key); t != nil {
			if results := a.take(ctx, t); ctx.Err() == nil {
				if now, known := copies.Of(t, results); known {
					a.hub.SetCopy(key, now)
				}
				t.End(results)
			}
		}
		a.queue.Done(key)
	}
}

// take does a turn's work, and returns a result for each placement that is concerned with the object.
func (a *Agent) take(ctx context.Context, t *inventory.Turn) map[events.PlacementID]*result.Result {
	results := make(map[events.PlacementID]*result.Result, len(t.Claims))
	owner := t.Record.Owner
	held, claimed := t.Claims.Of(owner)
	placer := a.placer(t, held)
	switch {
	case claimed && !held.Observes():
		placer.PlaceForAll(ctx, held, results)
		examiner := &health.Examiner{Client: a.client, Pods: a.pods, Turn: t, Memory: &a.memories.of(t.Key).health}
		examiner.Examine(ctx, results)
	case !claimed && owner != "":
		remover := &remove.Remover{
			Client: a.client, Catalog: a.catalog, Guard: a.guard, Inventory: a.inventory, Saver: a.saver, Log: a.log, Turn: t, Drift: placer.Drift,
		}
		results[owner] = t.Attempt(events.ReasonFailedToRemove, func() (*result.Result, error) { return remover.Remove(ctx) })
	}
	for _, c := range t.Claims {
		if c.Observes() {
			results[c.Placement] = t.Attempt(result.ReasonDiffFailed, func() (*result.Result, error) { return a.placer(t, c).Observe(ctx, c) })
		}
	}
	return results
}

func (a *Agent) placer(t *inventory.Turn, c inventory.Claim) *place.Placer {
	writer := a.writer(t, c)
	return &place.Placer{Turn: t, Writer: writer, Drift: &drift.Checker{Turn: t, Writer: writer, Hub: a.hub, Memory: &a.memories.of(t.Key).drift}}
}

// writer returns a writer with the rights of one claim.
func (a *Agent) writer(t *inventory.Turn, c inventory.Claim) *apply.Writer {
	client := a.client.With(kube.Rights{Namespace: t.Key.Namespace(), Role: c.Role})
	return &apply.Writer{
		Client: client, Catalog: a.catalog, Autoscalers: a.autoscalers, Guard: a.guard, Inventory: a.inventory, Saver: a.saver,
		Namespace: a.namespace, Turn: t,
	}
}

// Try makes a dry run for a plan.
func (a *Agent) Try(ctx context.Context, request wire.Trial) wire.Tried {
	return trial.Run(ctx, a.client, request, func(claim inventory.Claim) *apply.Writer { return a.writer(a.inventory.Peek(claim), claim) })
}
