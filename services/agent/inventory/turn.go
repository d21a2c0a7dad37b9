package inventory

import (
	"context"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/agent/watch"
)

// firstRetry is the wait after a first failure. It doubles with each further one.
const firstRetry = 25 * time.Millisecond

// Turn is one worker's turn on one object. It holds a copy of what the inventory
// knew at its start, so the worker needs no lock while it talks to the member.
type Turn struct {
	Key    events.Key
	Claims Claims
	// Record is changed only through Update and Decide.
	Record Record
	// Previous is the manifest that was applied last, if it is known.
	Previous *events.Manifest
	// Answer is the hub's answer to an earlier turn's Consult.
	Answer Answer
	// Informed is set if the claims are those of the hub, and not merely the stored ones.
	Informed bool
	// Repair is the repair order to carry out, or 0.
	Repair uint64
	// Order is a user's decision about an object that was kept, or the zero value.
	Order events.DisposalOrder
	// Since is when work on the present claims began, and Tries how many turns in a row have failed since.
	Since time.Time
	Tries int
	Live  *watch.Object

	inv        *Inventory
	object     *object
	generation int
}

// Begin starts a turn. It returns nil if there is nothing to do for a key yet, or any more.
func (inv *Inventory) Begin(key events.Key) *Turn {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	o := inv.objects[key]
	if o == nil || inv.discard(o) {
		return nil
	}
	if owner := inv.placements[o.record.Owner]; owner != nil && (owner.holdsBack(key) || owner.sequence.hold(o)) {
		return nil
	}
	if o.effort.generation != o.generation || o.effort.since.IsZero() {
		o.effort = effort{generation: o.generation, since: time.Now()}
	}
	t := &Turn{
		Key: key, Claims: slices.Clone(o.claims), Record: o.record, Previous: o.applied, Answer: o.answer, Informed: inv.heard,
		Since: o.effort.since, Tries: o.effort.tries, Live: o.live, inv: inv, object: o, generation: o.generation,
	}
	t.Order = inv.disposal(o)
	o.answer, o.live.Distrust = Unasked, false
	if seq := inv.repairs[key]; seq != o.record.Repaired {
		t.Repair = seq
	}
	return t
}

// End publishes a result for each placement, unless the claims have changed meanwhile.
// A nil result takes the object out of that placement.
func (t *Turn) End(results map[events.PlacementID]*result.Result) {
	t.inv.mu.Lock()
	defer t.inv.mu.Unlock()
	if t.object.generation != t.generation {
		return
	}
	delete(t.inv.retrying, t.Key)
	for id, r := range results {
		if r == nil {
			t.inv.settle(id, t.Key, nil)
			continue
		}
		if r.Retry > 0 {
			t.inv.retrying[t.Key] = r.Reason
			t.inv.queue.AddAfter(t.Key, min(firstRetry<<min(t.Tries, 20), r.Retry))
		}
		if r.Wake > 0 {
			t.inv.queue.AddAfter(t.Key, r.Wake)
		}
		if !r.Pending {
			r.Live = nil
			t.logChange(id, r)
			t.inv.settle(id, t.Key, r)
		}
	}
	if _, retrying := t.inv.retrying[t.Key]; retrying {
		t.object.effort.tries++
	} else if !t.inv.asking[t.Key] && t.object.answer == Unasked {
		t.object.effort.tries = 0
	}
	t.inv.discard(t.object)
}

func (t *Turn) logChange(id events.PlacementID, r *result.Result) {
	if before := t.inv.placements[id].results[t.Key]; r.State == result.NotApplied && (before == nil || before.Message != r.Message) {
		t.inv.log.Warn("an object is not as placed", "placement", id, "object", t.Key, "reason", r.Reason, "message", r.Message)
	}
}

// Update changes the object's record with a fact that holds whatever the claims are by now.
func (t *Turn) Update(change func(*Record)) {
	t.inv.mu.Lock()
	defer t.inv.mu.Unlock()
	t.updateLocked(change)
}

// Decide is Update for a change that rests on the claims. It reports false, and
// changes nothing, if they are no longer those that the turn began with.
func (t *Turn) Decide(change func(*Record)) bool {
	t.inv.mu.Lock()
	defer t.inv.mu.Unlock()
	current := t.object.generation == t.generation
	if current {
		t.updateLocked(change)
	}
	return current
}

func (t *Turn) updateLocked(change func(*Record)) {
	change(&t.Record)
	if before := t.object.record; before.Owner != "" {
		change(&t.object.record)
		t.inv.recorded(t.object, before)
	}
}

// Current reports whether the claims are still those that the turn began with.
func (t *Turn) Current() bool { return t.Decide(func(*Record) {}) }

// Applied is Update for an object that has just been given a manifest.
func (t *Turn) Applied(m *events.Manifest, change func(*Record)) {
	t.inv.mu.Lock()
	defer t.inv.mu.Unlock()
	t.Previous, t.object.applied = m, m
	t.updateLocked(change)
}

// Recognize reports whether live is the object that the record is about. If a
// crash lost the UID, it recovers that from the token on the object.
func (t *Turn) Recognize(live *kube.Object) bool {
	if t.Record.UID == "" && t.Record.Token != "" && kube.Annotation(live.Object, kube.TokenAnnotation) == t.Record.Token {
		t.Update(func(r *Record) { r.UID = live.GetUID() })
	}
	return t.Record.UID == live.GetUID()
}

// TokenEdit returns the edit of the inventory that must be stored before the object is created or adopted.
func (t *Turn) TokenEdit() uint64 {
	t.inv.mu.Lock()
	defer t.inv.mu.Unlock()
	return t.object.tokenAt
}

// Forget takes the object off the record. It returns nil, or Superseded if the claims have changed.
func (t *Turn) Forget() *result.Result {
	namespace, definition := kube.Namespaces.Key("", t.Key.Namespace()), t.Record.Definition
	t.inv.mu.Lock()
	defer t.inv.mu.Unlock()
	if t.object.generation != t.generation {
		return result.Superseded
	}
	// The placement's result goes under the same lock as the record, as End may drop this turn's results.
	t.inv.settle(t.Record.Owner, t.Key, nil)
	for key := range t.inv.placements[t.Record.Owner].unapplied {
		t.inv.queue.Add(key) // The removal may have made room for it.
	}
	t.updateLocked(func(r *Record) { *r = Record{} })
	t.object.applied = nil
	for _, container := range []events.Key{namespace, definition} {
		if t.inv.retrying[container] == events.ReasonHoldsOtherObjects {
			t.inv.queue.Add(container)
		}
	}
	return nil
}

// Consult has the hub asked about the object. Another turn follows with the answer.
func (t *Turn) Consult() *result.Result {
	t.inv.mu.Lock()
	defer t.inv.mu.Unlock()
	t.inv.asking[t.Key] = true
	t.inv.questions.Send()
	return &result.Result{Pending: true}
}

// LookAgain gives the object another turn after a wait.
func (t *Turn) LookAgain(wait time.Duration) { t.inv.queue.AddAfter(t.Key, wait) }

// Follow makes sure that changes to the object give it another turn.
func (t *Turn) Follow(ctx context.Context, r kube.Resource) error {
	// A placement that only compares puts no label on the object.
	return t.Live.Follow(ctx, r, slices.ContainsFunc(t.Claims, Claim.Observes))
}

// Secret reports whether a text about the object could give a secret value away.
func (t *Turn) Secret() bool {
	return t.Key.GroupKind() == kube.SecretKind || t.Previous != nil && HoldsSecrets(t.Previous) ||
		slices.ContainsFunc(t.Claims, func(c Claim) bool { return HoldsSecrets(c.Manifest) })
}
