package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// remove deals with an object that its owner has let go. The result is nil once it is off the record.
func (t *task) remove(ctx context.Context) (*result, error) {
	r, live, err := t.find(ctx)
	switch {
	case err != nil:
		return nil, err
	case live == nil:
		return t.forget(), nil
	case t.recognize(live) && t.record.Inherited:
		return kept(events.ReasonAwaitingHandover, "it is from the cluster's former hub; apply it to this one, or delete it on the member", time.Hour), nil
	case !t.recognize(live) || t.record.Keep || t.coOwned(live):
		if err := t.release(ctx, r, live); err != nil {
			return nil, err
		}
		return t.forget(), nil
	case live.GetDeletionTimestamp() != nil:
		return t.finalizing(live), nil
	}
	if held, err := t.mayDelete(ctx, live); held != nil || err != nil {
		return held, err
	}
	if err := t.client.Delete(ctx, r, t.key, live.GetUID()); err != nil {
		return nil, err
	}
	t.log.Info("deleted an object", "placement", t.record.Owner, "object", t.key)
	t.distrust = true
	if live, err = t.read(ctx, r); err != nil {
		return nil, err
	}
	if live == nil || live.GetUID() != t.record.UID {
		return t.forget(), nil
	}
	return t.finalizing(live), nil
}

// find returns the object at any version. It returns nil only when there is surely none.
func (t *task) find(ctx context.Context) (r kube.Resource, live *kube.Object, err error) {
	served := false
	if t.previous != nil {
		r, served = t.catalog.Served().Find(t.key.GroupKind(), t.previous.Version)
	}
	if !served {
		r, err = t.catalog.Find(ctx, t.key, "")
	}
	if _, unserved := errors.AsType[*kube.NotServedError](err); unserved && !t.catalog.Defines(t.record.Definition) {
		return r, nil, nil
	}
	if err != nil || addressable(r, t.key) != nil {
		return r, nil, err
	}
	// A watch only saves reads here, and a retry stands in for one that fails.
	t.distrust = t.follow(ctx, r) != nil || t.distrust
	live, err = t.read(ctx, r)
	return r, live, err
}

// coOwned reports whether something on the member has made itself an owner of the object.
func (t *task) coOwned(live *kube.Object) bool {
	var manifest fields.Map
	if t.previous != nil {
		manifest, _ = decode(t.previous)
	}
	return otherOwner(manifest, live) != ""
}

// mayDelete makes the checks that precede a deletion. It returns a result if one says no.
func (t *task) mayDelete(ctx context.Context, live *kube.Object) (*result, error) {
	switch t.answer {
	case unasked:
		return t.consult(), nil
	case claimed:
		return kept(events.ReasonAwaitingHandover, "a placement is about to place it again", askAgain), nil
	case unanswered:
		return kept(events.ReasonAwaitingHandover, "the hub has not said whether a placement is about to place it again", askAgain), nil
	}
	occupant, err := t.occupant(ctx, live)
	if err != nil {
		return nil, advised{err, "it stays, as its contents cannot be listed"}
	}
	if occupant != "" {
		return kept(events.ReasonHoldsOtherObjects, "it stays, as it holds "+occupant, 5*time.Minute), nil
	}
	// With the order stored, a restart does not make the object again. A webhook
	// goes regardless, as it may be what keeps the store from working.
	if err := t.saveAll(ctx); err != nil && removeWave(t.key) != removeWebhooks {
		return nil, err
	}
	if !t.current() {
		return superseded, nil
	}
	return nil, nil
}

func kept(reason, message string, retry time.Duration) *result {
	return &result{state: starting, reason: reason, message: message, retry: retry}
}

// finalizing is the result for an object whose deletion is under way.
func (t *task) finalizing(live *kube.Object) *result {
	r := &result{state: starting, reason: events.ReasonHeldByFinalizer, message: beingDeleted(live)}
	if t.record.Definition != "" && time.Since(t.memory.since) < linger {
		r.pending, r.wake = true, linger
	}
	if t.sighting(t.watched()) == nil || !labelled(live) {
		r.retry = time.Minute
	}
	return r
}

// watched returns the resource under which the object is watched, if it is.
func (t *task) watched() (r kube.Resource) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if w := t.object.watch; w != nil && w.listed {
		r = w.scope.Resource
	}
	return r
}

// release takes the agent's marks off an object that stays, and leaves all else as it is.
func (t *task) release(ctx context.Context, r kube.Resource, live *kube.Object) error {
	entries := live.GetManagedFields()
	others := slices.DeleteFunc(slices.Clone(entries), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == kube.Manager })
	marked := len(others) < len(entries) || labelled(live) && live.GetUID() == t.record.UID
	if !marked || !t.current() {
		return nil
	}
	metadata := managedFieldsPatch(others)
	metadata["labels"] = fields.Map{managedLabel: nil}
	metadata["annotations"] = fields.Map{digestAnnotation: nil, tokenAnnotation: nil}
	_, err := t.client.Merge(ctx, r, t.key, metadataPatch(live, metadata))
	return err
}

// forget takes the object off the record.
func (t *task) forget() *result {
	if !t.record.DriftSince.IsZero() {
		t.noteDrift(events.DifferenceGone, &events.ObjectDiff{Key: t.key}, "")
	}
	namespace, definition := kube.Namespaces.Key("", t.key.Namespace()), t.record.Definition
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.object.generation != t.generation {
		return superseded
	}
	// The record and the placement's account of it go together, whatever happens next.
	t.settle(t.record.Owner, t.key, nil)
	t.updateLocked(func(r *record) { *r = record{} })
	t.object.applied = nil
	for _, container := range []events.Key{namespace, definition} {
		if t.retrying[container] == events.ReasonHoldsOtherObjects {
			t.queue.Add(container)
		}
	}
	return nil
}
