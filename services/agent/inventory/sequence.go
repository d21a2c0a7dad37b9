package inventory

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/agent/wave"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

// Sequence holds back the changes of one order that has hooks or sync waves. Package
// hooks lets them through, wave by wave. An object that the order does not change is never held.
type Sequence struct {
	Placement events.PlacementID
	// Tenancy says with which rights the hooks are run.
	Tenancy *events.Tenancy
	// Waves lists the sync waves of the placement's objects, in ascending order.
	Waves []int
	// Replaced closes when the placement gets another order.
	Replaced chan struct{}

	inv *Inventory
	p   *placed
	// news is raised when one of the placement's objects has a new result.
	news wake.Signal

	// The inventory's lock guards the rest.
	// Objects up to the wave writes may be written, and those from the wave removals on removed.
	writes, removals int
	held             map[events.Key]bool
	// awaited is what the sequence waits for of the objects, and hook what it has to say of a hook. Either may be nil.
	awaited func() bool
	hook    *result.Entry
}

// Any is above every sync wave, and its negative below.
const Any = math.MaxInt32 + 1

// reasonHeld marks the result of an object that a sequence holds back.
const reasonHeld = "AwaitingTurn"

// resequence ends a placement's sequence, and starts another if its order needs one.
func (inv *Inventory) resequence(p *placed) {
	if old := p.sequence; old != nil {
		close(old.Replaced)
		old.end()
	}
	waves := map[int]bool{}
	for key := range p.keys() {
		waves[inv.objects[key].syncWave] = true
	}
	due := slices.ContainsFunc(slices.Collect(maps.Values(p.Units)), func(u Unit) bool { return u.State != Succeeded })
	if observes(p.Assignment) || !due && len(waves) < 2 {
		return
	}
	p.sequence = &Sequence{
		Placement: p.id, Tenancy: p.Tenancy, Waves: slices.Sorted(maps.Keys(waves)), Replaced: make(chan struct{}),
		inv: inv, p: p, news: wake.New(), writes: -Any, removals: Any, held: map[events.Key]bool{},
	}
	inv.sequences = append(inv.sequences, p.sequence)
	inv.sequenced.Send()
}

// AwaitSequences returns the sequences that have begun since the last call, oldest first. It reports false once ctx has ended.
func (inv *Inventory) AwaitSequences(ctx context.Context) (begun []*Sequence, ok bool) {
	ok = inv.sequenced.Wait(ctx)
	inv.mu.Lock()
	defer inv.mu.Unlock()
	begun, inv.sequences = inv.sequences, nil
	return begun, ok
}

// holds reports whether an object of the sequence's placement must wait.
func (s *Sequence) holds(o *object) bool {
	if c, claimed := o.claims.Of(s.Placement); claimed {
		// Hooks run in the Namespaces, and Helm too installs missing CRDs before any hook.
		first := o.key.GroupKind() == kube.NamespaceKind || o.key.GroupKind() == kube.CRDKind && o.record.UID == ""
		return o.record.Digest != c.Manifest.Digest && o.syncWave > s.writes && !first
	}
	if wave.OfRemoval(o.key) == wave.RemoveWebhooks && s.p.Assignment != nil && s.hook != nil && s.hook.Result.State > result.Starting {
		return false // The webhook that the revision drops may be what refuses the hook.
	}
	return !o.record.Retained && (o.syncWave < s.removals || isContainer(o.key))
}

// hold gives an object the result of waiting, if it must wait. s may be nil.
func (s *Sequence) hold(o *object) bool {
	if s == nil || !s.holds(o) {
		return false
	}
	s.held[o.key] = true
	waits := &result.Result{State: result.Starting, Reason: reasonHeld, Message: "it waits for the hooks or sync waves of placement " + string(s.Placement)}
	s.inv.settle(s.Placement, o.key, waits)
	for _, c := range o.claims {
		if c.Placement != s.Placement && s.inv.placements[c.Placement].results[o.key] == nil {
			s.inv.settle(c.Placement, o.key, waits)
		}
	}
	return true
}

// release makes the objects that need wait no longer pending again, so that they go in their usual order.
func (s *Sequence) release() {
	for key := range s.held {
		o := s.inv.objects[key]
		if o != nil && s.p.sequence == s && o.record.Owner == s.Placement && s.holds(o) {
			continue
		}
		delete(s.held, key)
		if o != nil {
			s.inv.reclaim(o, s.Placement, func() {})
		}
	}
	s.inv.changed[s.Placement] = true
	s.inv.advance(s.p)
}

func (s *Sequence) end() {
	s.p.sequence = nil
	s.release()
}

// change runs a function under the inventory's lock, unless the sequence has been replaced.
func (s *Sequence) change(change func()) bool {
	s.inv.mu.Lock()
	defer s.inv.mu.Unlock()
	current := s.p.sequence == s
	if current {
		change()
		s.release()
	}
	return current
}

// Finish lets through all that is left.
func (s *Sequence) Finish() { s.change(s.end) }

// AllowWrites lets the objects of the waves up to the given one be written.
func (s *Sequence) AllowWrites(upTo int) { s.change(func() { s.writes = upTo }) }

// AllowRemovals lets the objects of the waves from the given one on be removed, apart from Namespaces and CRDs.
func (s *Sequence) AllowRemovals(from int) { s.change(func() { s.removals = from }) }

// Tell has the placement's outcome say how a hook is doing. A nil result takes that back.
func (s *Sequence) Tell(m *events.Manifest, r *result.Result) {
	s.change(func() {
		s.hook = nil
		if r != nil {
			s.hook = &result.Entry{Key: m.Key, Result: r, Manifest: m}
		}
	})
}

// Units returns the placement's units, and the manifests of their hooks. Do not change them.
func (s *Sequence) Units() (units map[string]Unit, hooks map[events.Digest]*events.Manifest) {
	s.inv.mu.Lock()
	defer s.inv.mu.Unlock()
	return s.p.Units, s.inv.hooks
}

// Update changes a unit, and drops it once it has left. It reports false if the sequence has been replaced.
func (s *Sequence) Update(name string, change func(*Unit)) bool {
	return s.change(func() {
		u := s.p.Units[name].clone()
		change(&u)
		s.p.Units = cloned(s.p.Units)
		s.p.Units[name] = u
		if u.Leaving() && u.State == Succeeded {
			delete(s.p.Units, name)
			s.inv.keepHooks(nil)
		}
		s.inv.unsaved.placement(s.Placement)
	})
}

// AwaitTried waits until each object has been tried or is held. Like the other waits, it fails only if ctx ends.
func (s *Sequence) AwaitTried(ctx context.Context) error {
	return s.await(ctx, func(_ *object, r *result.Result) bool { return r == nil })
}

// AwaitWritten waits until the member has the objects of the waves up to the given one.
func (s *Sequence) AwaitWritten(ctx context.Context, upTo int) error {
	return s.await(ctx, func(o *object, _ *result.Result) bool { return o.syncWave <= upTo && s.p.unapplied[o.key] })
}

// AwaitAvailable waits until the objects of the waves up to the given one are available.
func (s *Sequence) AwaitAvailable(ctx context.Context, upTo int) error {
	return s.await(ctx, func(o *object, r *result.Result) bool {
		return o.syncWave <= upTo && !o.leaving() && (r == nil || r.State >= result.Starting)
	})
}

// AwaitRemoved waits until the unwanted objects of the waves from the given one on are gone or kept, apart from Namespaces and CRDs.
func (s *Sequence) AwaitRemoved(ctx context.Context, from int) error {
	return s.await(ctx, func(o *object, _ *result.Result) bool {
		return o.syncWave >= from && o.leaving() && !o.record.Retained && !o.record.Inherited && !isContainer(o.key)
	})
}

// recheck spaces the looks at all of a placement's objects while their results come in.
const recheck = 25 * time.Millisecond

// await waits until none of the placement's objects is outstanding. The result of one that is pending is nil.
func (s *Sequence) await(ctx context.Context, outstanding func(*object, *result.Result) bool) error {
	met := func() bool {
		for key := range s.p.keys() {
			if outstanding(s.inv.objects[key], s.p.results[key]) {
				return false
			}
		}
		return true
	}
	for done := false; ; kube.Sleep(ctx, recheck) {
		s.change(func() {
			done, s.awaited = met(), met
			if done {
				s.awaited = nil
			}
		})
		if done || !s.news.Wait(ctx) {
			return ctx.Err()
		}
	}
}

// moving reports whether the sequence is between two steps, so that an outcome would be out of date at once. s may be nil.
func (s *Sequence) moving() bool {
	return s != nil && s.hook == nil && (s.awaited == nil || s.awaited())
}

// outcome sums up a placement that has not come to the end of its sequence.
func (s *Sequence) outcome(entries []result.Entry) events.Outcome {
	isHeld := func(e result.Entry) bool { return s.held[e.Key] && e.Result.Reason == reasonHeld }
	held := slices.ContainsFunc(entries, func(e result.Entry) bool { return isHeld(e) && e.Manifest != nil })
	// What the held objects wait for says more than they do.
	entries = slices.DeleteFunc(entries, isHeld)
	if s.hook != nil {
		entries = append(entries, *s.hook)
	}
	outcome := result.Outcome(s.p.goal(), entries)
	outcome.Held = held
	switch outcome.Phase {
	case events.PhaseAvailable:
		outcome.Phase = events.PhaseApplied
	case events.PhaseRemoved:
		outcome.Phase = events.PhaseRemoving
	default:
	}
	return outcome
}

// Stays reports whether an object is on the record and will not be deleted: it is wanted, or was adopted or abandoned.
func (inv *Inventory) Stays(key events.Key) bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	o := inv.objects[key]
	return o != nil && (o.wanted() || o.record.Keep || o.record.Inherited)
}
