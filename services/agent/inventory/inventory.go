// Package inventory is the agent's shared state: what each placement claims of
// each object, what the agent has done to that object, and how far each
// placement has come. It makes no request to the member.
//
// An update from the hub changes claims and queues the objects concerned. A
// worker then takes a Turn on each, and publishes its results at the end.
package inventory

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/agent/watch"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

// Inventory is safe for concurrent use.
type Inventory struct {
	// News is raised when a placement may have a new outcome.
	News wake.Signal

	queue   workqueue.TypedDelayingInterface[events.Key]
	watches *watch.Set
	log     *slog.Logger
	// dropped is called, with mu held, for each object that leaves the inventory.
	dropped func(events.Key)
	// questions wakes Ask.
	questions wake.Signal

	mu     sync.Mutex
	cursor events.Cursor
	// heard is set once the hub has spoken to this process.
	heard      bool
	placements map[events.PlacementID]*placed
	objects    map[events.Key]*object
	// manifests holds every manifest that a placement claims.
	manifests map[events.Digest]*events.Manifest
	// hooks holds the manifest of every hook. The map is replaced, and never changed.
	hooks map[events.Digest]*events.Manifest
	// sequences holds those that package hooks has yet to take, and sequenced wakes it.
	sequences []*Sequence
	sequenced wake.Signal
	// repairs holds the sequence of each repair order that is yet to be carried out.
	repairs map[events.Key]uint64
	// disposals holds the open order about each kept object that has one.
	disposals map[events.Key]events.DisposalOrder
	// deleted holds the objects that this process deleted last.
	deleted []types.UID
	unsaved unsaved
	// retrying holds the objects that wait for another try, with the reason.
	retrying map[events.Key]string
	// asking holds the objects that wait for an answer from the hub.
	asking map[events.Key]bool
	// changed holds the placements whose outcome may differ from the last report.
	changed map[events.PlacementID]bool
}

// New returns an empty inventory, which adds to queue each object that needs a turn.
// It calls dropped for each object that it no longer knows.
func New(queue workqueue.TypedDelayingInterface[events.Key], watches *watch.Set, log *slog.Logger, dropped func(events.Key)) *Inventory {
	return &Inventory{
		News: wake.New(), queue: queue, watches: watches, log: log, dropped: dropped, questions: wake.New(), sequenced: wake.New(),
		placements: map[events.PlacementID]*placed{}, objects: map[events.Key]*object{}, manifests: map[events.Digest]*events.Manifest{},
		retrying: map[events.Key]string{}, asking: map[events.Key]bool{}, changed: map[events.PlacementID]bool{},
	}
}

// Cursor returns the position of the last update in the hub's log.
func (inv *Inventory) Cursor() events.Cursor {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.cursor
}

// Holds reports whether a placement claims a manifest, or has it as a hook.
func (inv *Inventory) Holds(digest events.Digest) bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.held(digest) != nil
}

func (inv *Inventory) held(digest events.Digest) *events.Manifest {
	return cmp.Or(inv.manifests[digest], inv.hooks[digest])
}

// Assigned returns the digest of each placement's assignment.
func (inv *Inventory) Assigned() map[events.PlacementID]events.Digest {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	assigned := map[events.PlacementID]events.Digest{}
	for id, p := range inv.placements {
		if p.Assignment != nil {
			assigned[id] = p.Assignment.Digest
		}
	}
	return assigned
}

// QueueKinds gives every object of the given kinds another turn.
func (inv *Inventory) QueueKinds(kinds []string) {
	changed := map[string]bool{}
	for _, kind := range kinds {
		changed[kind] = true
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for key := range inv.objects {
		if changed[key.GroupKind()] {
			inv.queue.Add(key)
		}
	}
}

// RetryNow cuts short the wait of those objects that a change may have unblocked.
func (inv *Inventory) RetryNow(unblocked func(events.Key) bool) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for key := range inv.retrying {
		if unblocked(key) {
			inv.queue.Add(key)
		}
	}
}

// FirstInside describes the first recorded object for which inside is true, or
// returns "". The object may not exist on the member yet.
func (inv *Inventory) FirstInside(inside func(events.Key) bool) string {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	var first *object
	for key, o := range inv.objects {
		if (o.wanted() || o.leaving()) && inside(key) && (first == nil || key < first.key) {
			first = o
		}
	}
	if first == nil {
		return ""
	}
	return fmt.Sprintf("%s of placement %s", first.key, first.record.Owner)
}

// Manifest returns the manifest that a placement claims for a key, or nil.
func (inv *Inventory) Manifest(id events.PlacementID, key events.Key) *events.Manifest {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if o := inv.objects[key]; o != nil {
		c, _ := o.claims.Of(id)
		return c.Manifest
	}
	return nil
}

// Unavailable lists the objects of a placement that have been tried and are not available.
func (inv *Inventory) Unavailable(id events.PlacementID) (keys []events.Key) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for key, r := range inv.placements[id].results {
		if r.State >= result.Starting {
			keys = append(keys, key)
		}
	}
	return keys
}

// SumOf returns the digest of a value's JSON.
func SumOf(value any) events.Digest {
	data, _ := json.Marshal(value) // Callers pass plain data.
	return events.Sum(data)
}
