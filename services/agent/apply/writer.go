// Package apply writes objects: it turns a manifest into requests that create,
// change or replace its object. Package place decides which of those is due.
package apply

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/keep"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/persist"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/agent/watch"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// Writer writes one object during one turn.
type Writer struct {
	// Client has the rights of the claim that is worked on.
	Client      *kube.Client
	Catalog     *kube.Catalog
	Autoscalers *watch.Autoscalers
	Guard       *keep.Guard
	Inventory   *inventory.Inventory
	Saver       *persist.Saver
	// Namespace is the agent's own, to which no placement may write.
	Namespace string
	Turn      *inventory.Turn
}

// Body returns what to send for a manifest: its object with the agent's marks. If
// live is not nil, the fields that are left to the member have live's values.
func (w *Writer) Body(d *Desired, obj fields.Map, digest events.Digest, live *kube.Object) fields.Map {
	body := runtime.DeepCopyJSON(obj)
	metadata := body["metadata"].(fields.Map) // It holds the name, which was checked.
	for _, field := range []string{"uid", "resourceVersion", "managedFields"} {
		delete(metadata, field)
	}
	if live != nil {
		// With a UID an apply can neither create an object nor touch another of the same name.
		metadata["uid"] = string(live.GetUID())
		for _, path := range d.Ignored {
			path.Pin(body, live.Object)
		}
		holds := w.holdsReplicas(d, live)
		if holds {
			Set(body, replicasPath.In(live.Object), replicasPath...)
		}
		if share, due := newShare(d, live); due {
			Set(body, share, replicasPath...)
		}
		if holds || len(d.Ignored) > 0 {
			metadata["resourceVersion"] = live.GetResourceVersion()
		}
	}
	if !d.Observes() {
		Set(body, "true", "metadata", "labels", kube.ManagedLabel)
		Set(body, string(digest), "metadata", "annotations", kube.DigestAnnotation)
		if w.Turn.Record.Token != "" {
			Set(body, w.Turn.Record.Token, "metadata", "annotations", kube.TokenAnnotation)
		}
	}
	return body
}

// Create makes the object, after storing the token that will prove that the agent
// made it. It returns the new object, or else a result that says why it waits.
func (w *Writer) Create(ctx context.Context, d *Desired) (*kube.Object, *result.Result, error) {
	if r := w.awaitBackend(d); r != nil {
		return nil, r, nil
	}
	if token := inventory.NewToken(); w.Turn.Record.UID != "" || w.Turn.Record.Token == "" {
		if !w.Turn.Decide(func(r *inventory.Record) { *r = r.Anew(token) }) {
			return nil, result.Superseded, nil
		}
	}
	if err := w.Saver.Save(ctx, w.Turn.TokenEdit()); err != nil {
		return nil, nil, err
	}
	if !w.Turn.Current() {
		return nil, result.Superseded, nil
	}
	schema := w.Catalog.Schema(ctx, d.Resource)
	live, err := w.createObject(ctx, d, w.Body(d, d.Object, d.Manifest.Digest, nil))
	if err != nil {
		return nil, nil, err
	}
	w.applied(d, live, schema)
	if d.Full() {
		fullPrint := d.Comparison(true).Print(live.Object)
		w.Turn.Update(func(r *inventory.Record) { r.FullPrint = fullPrint })
	}
	if w.Turn.Key.GroupKind() == kube.NamespaceKind {
		w.Inventory.RetryNow(func(key events.Key) bool { return key.Namespace() == w.Turn.Key.Name() })
	}
	return live, nil, nil
}

// Change gives an existing object a manifest that it does not have yet. It returns
// the changed object, or else a result if the object is being replaced.
func (w *Writer) Change(ctx context.Context, d *Desired, live *kube.Object) (*kube.Object, *result.Result, error) {
	live, err := w.takeReplicas(ctx, d, live)
	if err == nil {
		live, err = w.ownUpdates(ctx, d, live)
	}
	if err == nil {
		live, err = w.mendOwnership(ctx, d, live)
	}
	if err != nil {
		return nil, nil, err
	}
	return w.update(ctx, d, live, d.Forces(), false)
}

// Repair is Change for an object that has had its manifest, and has drifted since.
func (w *Writer) Repair(ctx context.Context, d *Desired, live *kube.Object) (*kube.Object, *result.Result, error) {
	ordered, kind := w.Turn.Repair != 0, w.Turn.Key.GroupKind()
	// These two can be edited and made immutable in one write. Replacing them disturbs no pod.
	return w.update(ctx, d, live, ordered || d.Forces(), ordered || kind == "ConfigMap" || kind == kube.SecretKind)
}

// update applies the manifest to an existing object. If that touches an immutable field, it may start to replace the object.
func (w *Writer) update(ctx context.Context, d *Desired, live *kube.Object, force, replaceable bool) (*kube.Object, *result.Result, error) {
	schema := w.Catalog.Schema(ctx, d.Resource)
	changed, err := w.Send(ctx, d, w.Body(d, d.Object, d.Manifest.Digest, live), live, kube.Write{Force: force})
	switch {
	case kube.Immutable(err):
		r, err := w.recreate(ctx, d, live, replaceable, err)
		return nil, r, err
	case err != nil:
		return nil, nil, err
	}
	w.applied(d, changed, schema)
	return changed, nil, nil
}

// applied records that live is what the server made of the manifest.
func (w *Writer) applied(d *Desired, live *kube.Object, schema string) {
	w.Turn.Live.Saw(d.Resource, live)
	if w.Turn.Key.GroupKind() == kube.CRDKind {
		w.Catalog.Defined(kube.Item{Key: w.Turn.Key, Meta: kube.Meta{UID: live.GetUID(), Generation: live.GetGeneration()}})
	}
	var definition events.Key
	if w.Catalog.Defines(d.Resource.Definition()) {
		definition = d.Resource.Definition()
	}
	w.Turn.Live.SetForeign(false)
	matching, warnings := d.Comparison(false).Print(live.Object), w.warnings(d, live)
	w.Turn.Applied(d.Manifest, func(r *inventory.Record) {
		r.UID, r.Digest, r.Schema, r.Definition = live.GetUID(), d.Manifest.Digest, schema, definition
		r.Print, r.FullPrint, r.Warnings, r.Role, r.LetGo = matching, "", warnings, d.Role, false
	})
}

// Patch sends a merge patch.
func (w *Writer) Patch(ctx context.Context, r kube.Resource, patch fields.Map) (*kube.Object, error) {
	live, err := w.Client.Merge(ctx, r, w.Turn.Key, patch)
	if err == nil {
		w.Turn.Live.Saw(r, live)
	}
	return live, err
}
