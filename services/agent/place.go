package agent

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// linger bounds how long later waves wait for a CRD to be established, or for a custom object to be finalized.
const linger = 10 * time.Second

// place brings the object in line with its owner's manifest.
func (t *task) place(ctx context.Context, c claim) (*result, error) {
	d, err := t.desire(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := t.follow(ctx, d.resource); err != nil {
		return nil, err
	}
	r, err := t.converge(ctx, d)
	if err != nil || r.pending {
		return r, err
	}
	t.concludeDrift(r)
	if t.key.GroupKind() == crdKind && r.state == starting && time.Since(t.memory.since) < linger {
		r.pending, r.wake = true, linger
	}
	return r, nil
}

func (t *task) converge(ctx context.Context, d *desired) (*result, error) {
	// A new object needs no read: creating it fails if it exists.
	takeOver := d.strategy().WhenToTakeOver
	blind := t.record.UID == "" && t.sighting(d.resource) == nil && !t.distrust && !t.memory.foreign &&
		takeOver != placement.TakeOverNever && takeOver != placement.TakeOverIfNoDiff && applyWave(t.key) != applyWebhooks
	var refused error
	if blind {
		r, err := t.create(ctx, d)
		if err == nil {
			return r, nil
		}
		refused = err
	}
	live, err := t.read(ctx, d.resource)
	switch {
	case live == nil && refused != nil:
		return nil, refused
	case err != nil:
		return nil, err
	case live == nil:
		return t.absent(ctx, d)
	case live.GetDeletionTimestamp() != nil:
		return t.terminating(d, live), nil
	case !t.recognize(live) || t.record.Token == "" && t.record.Digest == "": // An adoption counts once it is applied.
		return t.takeOver(ctx, d, live)
	}
	return t.maintain(ctx, d, live)
}

// recognize reports whether live is the object that the record is about.
func (t *task) recognize(live *kube.Object) bool {
	if t.record.UID == "" && t.record.Token != "" && annotation(live.Object, tokenAnnotation) == t.record.Token {
		t.update(func(r *record) { r.UID = live.GetUID() })
	}
	return t.record.UID == live.GetUID()
}

// absent deals with an object that does not exist.
func (t *task) absent(ctx context.Context, d *desired) (*result, error) {
	deleted := t.record.UID != "" && t.record.Digest == d.manifest.Digest
	if !deleted {
		return t.create(ctx, d)
	}
	if r := t.expiredJob(d); r != nil {
		return r, nil
	}
	drift := missing(d)
	if wait := t.memory.contest.wait(time.Now(), "", drift.Fields); wait > 0 && t.repair == 0 {
		t.noteDrift(events.DifferenceContested, drift, "")
		r := failed(reasonDrifted, "something on the member keeps deleting it")
		r.drift, r.wake = drift, wait
		return r, nil
	}
	r, err := t.create(ctx, d)
	if err == nil && r.live != nil {
		t.noteRepair(drift, "")
	}
	return r, err
}

// create makes the object, after storing the token that will prove it.
func (t *task) create(ctx context.Context, d *desired) (*result, error) {
	if r := t.awaitBackend(d); r != nil {
		return r, nil
	}
	if token := newToken(); t.record.UID != "" || t.record.Token == "" {
		if !t.decide(func(r *record) { *r = r.anew(token) }) {
			return superseded, nil
		}
	}
	if err := t.saveToken(ctx); err != nil {
		return nil, err
	}
	if !t.current() {
		return superseded, nil
	}
	schema := t.catalog.Schema(ctx, d.resource)
	body := t.body(d, d.object, d.manifest.Digest, nil)
	// The server ignores this for a new object, and no existing one has it. So the apply can only create.
	set(body, "1", "metadata", "resourceVersion")
	live, err := t.client.Apply(ctx, d.resource, t.key, body, kube.Write{Force: true})
	if err != nil {
		return nil, err
	}
	t.applied(d, live, schema)
	if d.full() {
		fullPrint := d.comparison(true).Print(live.Object)
		t.update(func(r *record) { r.FullPrint = fullPrint })
	}
	if t.key.GroupKind() == namespaceKind {
		t.retryNow(func(key events.Key) bool { return key.Namespace() == t.key.Name() })
	}
	return t.judge(d, live), nil
}

// saveToken returns once the store has a record of the object.
func (t *task) saveToken(ctx context.Context) error {
	t.mu.Lock()
	tokenAt := t.object.tokenAt
	t.mu.Unlock()
	return t.save(ctx, tokenAt)
}

// anew returns the record for another object of the same name.
func (r record) anew(token string) record {
	return record{
		Owner: r.Owner, Token: token, Inherited: r.Inherited, Ahead: r.Ahead, Agreeing: r.Agreeing, DriftSince: r.DriftSince, Repaired: r.Repaired,
	}
}

// maintain deals with an object that is the agent's own.
func (t *task) maintain(ctx context.Context, d *desired, live *kube.Object) (r *result, err error) {
	if owner := otherOwner(d.object, live); owner != "" && !d.strategy().AllowCoOwnership {
		return failed(reasonApplyFailed, coOwned(owner)), nil
	}
	last := lastApplied(live)
	unknown := last != "" && last != d.manifest.Digest && last != t.record.Digest
	if unknown && !t.informed {
		// An update is applied before it is stored. Applying the stored one would undo it.
		return &result{state: starting, reason: reasonAhead, retry: time.Hour, message: "it is newer than the agent's stored state"}, nil
	}
	if unknown || t.record.Digest != d.manifest.Digest {
		return t.change(ctx, d, live)
	}
	if !labelled(live) {
		patch := metadataPatch(live, fields.Map{"labels": fields.Map{managedLabel: "true"}})
		if live, err = t.patch(ctx, d.resource, patch); err != nil {
			return nil, err
		}
	}
	return t.checkDrift(ctx, d, live)
}

// lastApplied names the manifest that an agent last gave the object, unless someone else has edited that mark.
func lastApplied(live *kube.Object) events.Digest {
	if !ownField(live, fields.Path{"metadata", "annotations", digestAnnotation}) {
		return ""
	}
	return events.Digest(annotation(live.Object, digestAnnotation))
}

func ownField(live *kube.Object, path fields.Path) bool {
	entries := live.GetManagedFields()
	i := fields.Applier(entries, kube.Manager)
	return i >= 0 && fields.Owns(entries[i], path)
}

// terminating is the result for a wanted object that is being deleted. It is made again once it is gone.
func (t *task) terminating(d *desired, live *kube.Object) *result {
	if t.record.UID == live.GetUID() && t.record.Digest == d.manifest.Digest {
		if t.noteJob(live); t.record.Job.ended() {
			return t.record.Job.result()
		}
	}
	r := &result{state: starting, reason: reasonStarting, message: beingDeleted(live)}
	if !labelled(live) {
		r.retry = 10 * time.Second
	}
	return r
}

func beingDeleted(live *kube.Object) string {
	finalizers := live.GetFinalizers()
	if more, ok := (fields.Path{"spec", "finalizers"}).In(live.Object).([]any); ok && live.GetKind() == namespaceKind {
		for _, finalizer := range more {
			finalizers = append(finalizers, fmt.Sprint(finalizer))
		}
	}
	if len(finalizers) == 0 {
		return "it is being deleted"
	}
	return "it is being deleted and waits for the finalizer " + strings.Join(finalizers, ", ")
}

func (t *task) judge(d *desired, live *kube.Object) *result {
	t.noteJob(live)
	return judged(d.settings, live)
}
