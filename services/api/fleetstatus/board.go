// Package fleetstatus gives the hub's workloads, Services and custom resources a
// status, which it puts together from what agents say of their copies.
//
// None of this is in the log. Each replica of the api service has a [Board], which
// hears every agent and keeps the latest word in memory.
package fleetstatus

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/statuskind"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

const (
	// Step is how many objects are brought up to date while the fold waits.
	Step = 4
	// After a round the board rests for restFactor times as long, within minRest and maxRest.
	// So it takes a small share of a core, however fast statuses change.
	restFactor = 19
	minRest    = 100 * time.Millisecond
	maxRest    = 5 * time.Second
)

// Host is the API server that shows the statuses.
type Host interface {
	// Step calls work with the state, which holds still meanwhile. Each object that
	// work returns, at most [Step] of them, then gets a new resourceVersion.
	Step(ctx context.Context, work func(*state.State) (changed []*state.Object)) error
	// Definition returns the CRD of a kind that a user defined, or nil.
	Definition(kind schema.GroupKind) *apiextensionsv1.CustomResourceDefinition
}

// Board holds the members' copies and the statuses made from them.
type Board struct {
	host Host
	news wake.Signal

	// mu is taken under the runner's lock, so its holder must not call the runner.
	mu      sync.RWMutex
	members map[string]*member
	shown   map[events.Key]shown
	// contents lists the objects of each placement that have a status.
	contents map[events.PlacementID]contents
	// dueObjects and duePlacements name what may have changed since the last round.
	dueObjects    map[events.Key]bool
	duePlacements map[events.PlacementID]bool
}

// shown is an object's status as of the last round.
type shown struct {
	status json.RawMessage
	// written is the version of the object that it is about.
	written uint64
	// observed is the last generation that every cluster was seen to have observed.
	observed int64
}

type contents struct {
	revision events.Digest
	mirrors  bool
	keys     []events.Key
}

// New returns an empty board. Give it each commit with Observe, and call Listen and Run.
func New(host Host) *Board {
	return &Board{
		host: host, news: wake.New(), members: map[string]*member{}, shown: map[events.Key]shown{}, contents: map[events.PlacementID]contents{},
		dueObjects: map[events.Key]bool{}, duePlacements: map[events.PlacementID]bool{},
	}
}

// KindOf is statuskind.Of, but for the hub's own kinds, whose status comes from the log.
func KindOf(key events.Key) statuskind.Kind {
	switch key.Group() {
	case placement.Group, cluster.Group, pennant.Group:
		return statuskind.None
	}
	return statuskind.Of(key)
}

// Status returns the status of an object that s holds, or nil if the fleet gives it none.
func (b *Board) Status(s *state.State, o *state.Object) json.RawMessage {
	b.mu.RLock()
	defer b.mu.RUnlock()
	last, known := b.shown[o.Key]
	if last.written == o.Version || !known && KindOf(o.Key) == statuskind.None {
		return last.status
	}
	// An object that has just been written must not show the health of the version before.
	return b.compute(s, o).status
}

// Observe follows the fold. It runs under the runner's lock.
func (b *Board) Observe(s *state.State, change *state.Change) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if change == nil {
		for id := range s.Placements {
			b.duePlacements[id] = true
		}
		b.news.Send()
		return
	}
	for id := range change.Placements {
		b.duePlacements[id] = true
		if p := s.Placements[id]; p != nil && overridesPending(p) {
			b.outdate(b.contents[id].keys)
		}
	}
	for _, c := range change.Objects {
		if _, known := b.shown[c.Key]; known && !c.SameObject() {
			delete(b.shown, c.Key)
		} else if known && c.Old != c.New {
			b.dueObjects[c.Key] = true
		}
	}
	for name := range change.Clusters {
		if m := b.members[name]; m != nil && !speaks(s, m.agent) {
			b.forget(s, name)
		}
	}
	if len(b.duePlacements)+len(b.dueObjects) > 0 {
		b.news.Send()
	}
}

// outdate treats objects as just written, so that their last status is shown no more.
func (b *Board) outdate(keys []events.Key) {
	for _, key := range keys {
		if last, known := b.shown[key]; known {
			last.written = 0
			b.shown[key] = last
		}
	}
}

// Run keeps the statuses up to date until ctx ends. It does nothing while nothing changes.
func (b *Board) Run(ctx context.Context) error {
	for b.news.Wait(ctx) {
		start := time.Now()
		if err := b.round(ctx); err != nil {
			return err
		}
		select {
		case <-time.After(min(max(restFactor*time.Since(start), minRest), maxRest)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (b *Board) round(ctx context.Context) error {
	for ids := range slices.Chunk(take(b, &b.duePlacements), Step) {
		if err := b.step(ctx, func(s *state.State) []*state.Object {
			for _, id := range ids {
				b.markContents(s, id)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	for keys := range slices.Chunk(take(b, &b.dueObjects), Step) {
		if err := b.step(ctx, func(s *state.State) (changed []*state.Object) {
			for _, key := range keys {
				if o := s.Objects[key]; o != nil && b.refresh(s, o) {
					changed = append(changed, o)
				}
			}
			return changed
		}); err != nil {
			return err
		}
	}
	return nil
}

func take[K comparable](b *Board, due *map[K]bool) []K {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := slices.Collect(maps.Keys(*due))
	*due = map[K]bool{}
	return taken
}

func (b *Board) step(ctx context.Context, work func(*state.State) []*state.Object) error {
	return b.host.Step(ctx, func(s *state.State) []*state.Object {
		b.mu.Lock()
		defer b.mu.Unlock()
		return work(s)
	})
}

// markContents makes due the objects that a placement has, and those that it had.
func (b *Board) markContents(s *state.State, id events.PlacementID) {
	mark := func() {
		for _, key := range b.contents[id].keys {
			b.dueObjects[key] = true
		}
	}
	mark()
	p := s.Placements[id]
	if p == nil || p.Newest() == nil {
		delete(b.contents, id)
		return
	}
	now := contents{revision: p.Newest().Digest, mirrors: p.MirrorsTo(placement.OriginalResource)}
	if before := b.contents[id]; before.revision == now.revision && before.mirrors == now.mirrors {
		return
	}
	for _, ref := range p.Newest().Objects {
		if now.mirrors || KindOf(ref.Key) != statuskind.None {
			now.keys = append(now.keys, ref.Key)
		}
	}
	b.contents[id] = now
	mark()
}

// refresh works an object's status out again, and reports whether clients should hear of it.
func (b *Board) refresh(s *state.State, o *state.Object) bool {
	if _, isPlacement := o.Key.Placement(); isPlacement {
		return true // Its bindings show a mirrored status that has changed.
	}
	before, now := b.shown[o.Key], b.compute(s, o)
	b.shown[o.Key] = now
	if before.written != now.written {
		// Since the write, clients have been shown statuses that were not kept.
		return before.status != nil || now.status != nil
	}
	return !bytes.Equal(before.status, now.status)
}
