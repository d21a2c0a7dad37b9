package agent

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// body returns what to send for a manifest: its object with the agent's marks,
// and with the values that live has, if it exists, in the fields left to the member.
func (t *task) body(d *desired, obj fields.Map, digest events.Digest, live *kube.Object) fields.Map {
	body := runtime.DeepCopyJSON(obj)
	metadata := body["metadata"].(fields.Map) // It holds the name, which was checked.
	for _, field := range []string{"uid", "resourceVersion", "managedFields"} {
		delete(metadata, field)
	}
	if live != nil {
		// With a UID an apply can neither create an object nor touch another of the same name.
		metadata["uid"] = string(live.GetUID())
		for _, path := range d.ignored {
			path.Pin(body, live.Object)
		}
		// Letting go of replicas would reset them while nobody else owns the field.
		if replicas := replicasPath.In(live.Object); d.scaled && replicas != nil && ownField(live, replicasPath) {
			set(body, replicas, replicasPath...)
		}
		if len(d.ignored) > 0 {
			metadata["resourceVersion"] = live.GetResourceVersion()
		}
	}
	if !d.observes() {
		set(body, "true", "metadata", "labels", managedLabel)
		set(body, string(digest), "metadata", "annotations", digestAnnotation)
		if t.record.Token != "" {
			set(body, t.record.Token, "metadata", "annotations", tokenAnnotation)
		}
	}
	return body
}

// change gives an existing object a manifest that it does not have yet.
func (t *task) change(ctx context.Context, d *desired, live *kube.Object) (*result, error) {
	live, err := t.mendOwnership(ctx, d, live)
	if err != nil {
		return nil, err
	}
	changed, err := t.apply(ctx, d, live, d.forces())
	switch {
	case kube.Immutable(err):
		return t.recreate(ctx, d, live, err)
	case err != nil:
		return nil, err
	}
	return t.checkDrift(ctx, d, changed)
}

// apply applies the manifest to an existing object.
func (t *task) apply(ctx context.Context, d *desired, live *kube.Object, force bool) (*kube.Object, error) {
	schema := t.catalog.Schema(ctx, d.resource)
	changed, err := t.send(ctx, d, t.body(d, d.object, d.manifest.Digest, live), force)
	if err == nil {
		t.applied(d, changed, schema)
	}
	return changed, err
}

func (t *task) send(ctx context.Context, d *desired, body fields.Map, force bool) (*kube.Object, error) {
	live, err := t.client.Apply(ctx, d.resource, t.key, body, kube.Write{Force: force})
	if rivals := kube.Rivals(err); len(rivals) > 0 {
		if slices.ContainsFunc(rivals, func(manager string) bool { return !fields.Retired(manager) }) {
			return nil, advised{err, "another field manager has set other values; serverSideApplyConfig.force overwrites them"}
		}
		live, err = t.client.Apply(ctx, d.resource, t.key, body, kube.Write{Force: true})
	}
	return live, err
}

// applied records that live is what the server made of the manifest.
func (t *task) applied(d *desired, live *kube.Object, schema string) {
	t.saw(d.resource, live)
	if t.key.GroupKind() == crdKind {
		t.catalog.Defined(kube.Item{Key: t.key, Meta: kube.Meta{UID: live.GetUID(), Generation: live.GetGeneration()}})
	}
	var definition events.Key
	if t.catalog.Defines(d.resource.Definition()) {
		definition = d.resource.Definition()
	}
	if t.memory.foreign {
		t.memory.foreign = false
		t.queue.Add(t.key) // It can move to the narrower watch.
	}
	matching := d.comparison(false).Print(live.Object)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.previous, t.object.applied = d.manifest, d.manifest
	t.updateLocked(func(r *record) {
		r.UID, r.Digest, r.Schema, r.Definition = live.GetUID(), d.manifest.Digest, schema, definition
		r.Print, r.FullPrint = matching, ""
	})
}

// mendOwnership sees to it that the coming apply removes what the manifest has
// dropped. Server-side apply does so only for fields that it knows to be the agent's alone.
func (t *task) mendOwnership(ctx context.Context, d *desired, live *kube.Object) (*kube.Object, error) {
	if t.previous == nil || t.previous.Digest != t.record.Digest {
		return live, nil
	}
	previous, err := decode(t.previous)
	if err != nil || !fields.Drops(previous, d.object) {
		return live, err
	}
	// The server forgets who owns what when a list or map stops being atomic, or
	// an API version goes away. Applying the previous manifest again tells it.
	if t.record.Schema != t.catalog.Schema(ctx, d.resource) || fields.Applier(live.GetManagedFields(), kube.Manager) < 0 {
		again := fields.Surviving(previous, live.Object)
		if t.previous.Version != d.manifest.Version {
			again = fields.Overlay(fields.Surviving(d.object, live.Object), again) // A field may have moved.
		}
		body := t.body(d, again.(fields.Map), t.previous.Digest, live)
		body["apiVersion"] = d.resource.APIVersion()
		if reasserted, err := t.send(ctx, d, body, d.forces()); err == nil {
			live = reasserted
		} else if !kube.Refused(err) { // A manifest that the new schema refuses must not block the one that it takes.
			return nil, err
		}
	}
	if entries, changed := fields.Disown(live.GetManagedFields(), previous, d.object); changed {
		return t.patch(ctx, d.resource, metadataPatch(live, managedFieldsPatch(entries)))
	}
	return live, nil
}

// recreate answers a change to an immutable field.
func (t *task) recreate(ctx context.Context, d *desired, live *kube.Object, cause error) (*result, error) {
	const problem = "the change touches an immutable field"
	switch {
	case removeWave(t.key) == removeContainers:
		return nil, advised{cause, problem + ", and this kind is never replaced"}
	case annotation(d.object, recreateAnnotation) != "true":
		return nil, advised{cause, problem + "; to have the object deleted and made anew, annotate it " + recreateAnnotation + "=true"}
	case t.record.Keep:
		return nil, advised{cause, problem + ", and Pennant does not replace an object that it adopted; delete it on the member"}
	}
	// The server validates before it looks for the name, so this tells whether the new object would be taken.
	_, err := t.client.Create(ctx, d.resource, t.key.Namespace(), t.body(d, d.object, d.manifest.Digest, nil), kube.Write{DryRun: true})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, advised{err, problem + ", and the member would refuse a replacement too"}
	}
	if err := t.saveAll(ctx); err != nil {
		return nil, err
	}
	if !t.current() {
		return superseded, nil
	}
	if err := t.client.Delete(ctx, d.resource, t.key, live.GetUID()); err != nil {
		return nil, err
	}
	return &result{pending: true, wake: time.Second}, nil
}

func (t *task) patch(ctx context.Context, r kube.Resource, patch fields.Map) (*kube.Object, error) {
	live, err := t.client.Merge(ctx, r, t.key, patch)
	if err == nil {
		t.saw(r, live)
	}
	return live, err
}

// metadataPatch returns a merge patch that fails if the object is no longer as live shows it.
func metadataPatch(live *kube.Object, metadata fields.Map) fields.Map {
	metadata["resourceVersion"] = live.GetResourceVersion()
	return fields.Map{"metadata": metadata}
}

func managedFieldsPatch(entries []metav1.ManagedFieldsEntry) fields.Map {
	if len(entries) == 0 {
		entries = []metav1.ManagedFieldsEntry{{}} // The server takes an empty list as "unchanged".
	}
	return fields.Map{"managedFields": entries}
}
