package agent

import (
	"context"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

// Failures are tried again after firstRetry, doubling. A transient one is not
// reported during the first quietTries, which take about a second and a half.
const (
	firstRetry = 25 * time.Millisecond
	quietTries = 6
)

// memory is what one task leaves for the next on the same object.
type memory struct {
	generation, tries int
	// since is when the first task of this generation began.
	since time.Time
	// foreign is set while the object exists and is not the agent's to label.
	foreign bool
	// findings holds the last comparison of each kind, so that it is not repeated.
	findings map[findingKey]*finding
	// noted is the digest of the drift that the hub was last told of.
	noted   events.Digest
	contest contest
}

// task is one turn of work on one object, with a copy of what it needs of the shared state.
type task struct {
	*Agent
	key        events.Key
	object     *object
	memory     *memory
	generation int
	claims     claims
	record     record
	previous   *events.Manifest
	answer     answer
	// informed is set if the claims are those of the hub, and not merely the stored ones.
	informed bool
	// repair is the repair order to carry out, or 0.
	repair uint64
	// distrust makes reads go to the server, after the watch turned out to be behind.
	distrust bool
}

func (a *Agent) work(ctx context.Context) {
	for {
		key, shutDown := a.queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		if t := a.begin(key); t != nil {
			if results := t.run(ctx); ctx.Err() == nil {
				t.end(results)
			}
		}
		a.queue.Done(key)
	}
}

// begin returns nil if there is nothing to do for a key yet, or any more.
func (a *Agent) begin(key events.Key) *task {
	a.mu.Lock()
	defer a.mu.Unlock()
	o := a.objects[key]
	if o == nil || a.discard(o) {
		return nil
	}
	if owner := a.placements[o.record.Owner]; owner != nil && owner.holdsBack(key) {
		return nil
	}
	if o.memory.generation != o.generation || o.memory.since.IsZero() {
		o.memory.generation, o.memory.tries, o.memory.since = o.generation, 0, time.Now()
	}
	t := &task{
		Agent: a, key: key, object: o, memory: &o.memory, generation: o.generation,
		claims: slices.Clone(o.claims), record: o.record, previous: o.applied, answer: o.answer, informed: a.heard,
	}
	o.answer = unasked
	if seq := a.repairs[key]; seq != o.record.Repaired {
		t.repair = seq
	}
	return t
}

// discard drops an object that is neither claimed nor recorded, and reports whether it did.
func (a *Agent) discard(o *object) bool {
	if len(o.claims) > 0 || o.record.Owner != "" {
		return false
	}
	a.unwatch(o)
	delete(a.objects, o.key)
	delete(a.retrying, o.key)
	return true
}

// run returns a result for each placement that is concerned with the object.
func (t *task) run(ctx context.Context) map[events.PlacementID]*result {
	results := make(map[events.PlacementID]*result, len(t.claims))
	owner := t.record.Owner
	held, claimed := t.claims.of(owner)
	switch {
	case claimed && !held.observes():
		t.placeForAll(ctx, held, results)
	case !claimed && owner != "":
		results[owner] = t.attempt(events.ReasonFailedToRemove, func() (*result, error) { return t.remove(ctx) })
	}
	for _, c := range t.claims {
		if c.observes() {
			results[c.placement] = t.attempt(reasonDiffFailed, func() (*result, error) { return t.observe(ctx, c) })
		}
	}
	return results
}

// attempt runs a step, again at once if the object changed under it, and turns an error into a result.
func (t *task) attempt(reason string, step func() (*result, error)) *result {
	r, err := step()
	for tries := 0; kube.Stale(err) && tries < 3; tries++ {
		t.distrust = true
		r, err = step()
	}
	if err == nil {
		return r
	}
	failure := t.failure(reason, err)
	if r != nil {
		failure.drift = r.drift
	}
	failure.pending = transient(err) && t.memory.tries < quietTries
	return failure
}

// end publishes a task's results, unless the claims have changed meanwhile.
func (t *task) end(results map[events.PlacementID]*result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.object.generation != t.generation {
		return
	}
	delete(t.retrying, t.key)
	for id, r := range results {
		if r == nil {
			t.settle(id, t.key, nil)
			continue
		}
		if r.retry > 0 {
			t.retrying[t.key] = r.reason
			t.queue.AddAfter(t.key, min(firstRetry<<min(t.memory.tries, 20), r.retry))
		}
		if r.wake > 0 {
			t.queue.AddAfter(t.key, r.wake)
		}
		if !r.pending {
			r.live = nil
			t.logChange(id, r)
			t.settle(id, t.key, r)
		}
	}
	if _, retrying := t.retrying[t.key]; retrying {
		t.memory.tries++
	} else if !t.asking[t.key] && t.object.answer == unasked {
		t.memory.tries = 0
	}
	t.discard(t.object)
}

func (t *task) logChange(id events.PlacementID, r *result) {
	if before := t.placements[id].results[t.key]; r.state == notApplied && (before == nil || before.message != r.message) {
		t.log.Warn("an object is not as placed", "placement", id, "object", t.key, "reason", r.reason, "message", r.message)
	}
}

// update changes the object's record with a fact that holds whatever the claims are by now.
func (t *task) update(change func(*record)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.updateLocked(change)
}

// decide is update for a change that rests on the claims. It reports false, and
// changes nothing, if they are no longer those that the task began with.
func (t *task) decide(change func(*record)) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	current := t.object.generation == t.generation
	if current {
		t.updateLocked(change)
	}
	return current
}

func (t *task) updateLocked(change func(*record)) {
	change(&t.record)
	if before := t.object.record; before.Owner != "" {
		change(&t.object.record)
		t.recorded(t.object, before)
	}
}

// current reports whether the claims are still those that the task began with.
func (t *task) current() bool { return t.decide(func(*record) {}) }

// observed reports whether a placement compares the object without applying it.
func (t *task) observed() bool { return slices.ContainsFunc(t.claims, claim.observes) }

// retryNow cuts short the wait of those objects that a change may have unblocked.
func (a *Agent) retryNow(unblocked func(events.Key) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for key := range a.retrying {
		if unblocked(key) {
			a.queue.Add(key)
		}
	}
}
