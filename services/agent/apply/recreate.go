package apply

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/keep"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/agent/wave"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// recreateAnnotation, set to "true" in a manifest, allows replacing the object to change an immutable field.
const recreateAnnotation = "pennant.dev/recreate"

// recreate deletes an object whose change touches an immutable field, if the caller
// or its manifest allows that. A later turn finds it missing and creates it.
func (w *Writer) recreate(ctx context.Context, d *Desired, live *kube.Object, allowed bool, cause error) (*result.Result, error) {
	const problem = "the change touches an immutable field"
	annotated := kube.Annotation(d.Object, recreateAnnotation) == "true"
	switch {
	case wave.OfRemoval(w.Turn.Key) == wave.RemoveContainers:
		return nil, result.Advise(cause, problem+", and this kind is never replaced")
	case !allowed && !annotated && !w.Turn.UndoesRecreation(d.Manifest.Digest):
		return nil, result.Advise(cause, problem+"; to have the object deleted and made anew, annotate it "+recreateAnnotation+"=true")
	case w.Turn.Record.Keep:
		return nil, result.Advise(cause, problem+", and Pennant does not replace an object that it adopted; delete it on the member")
	}
	switch why, err := w.Guard.Why(ctx, w.Turn.Key, asAnnotated(live, d), w.Turn.Since); {
	case why != "":
		return nil, result.Advise(cause, problem+", and the object is not replaced, as "+why+"; "+keep.Annotation+"=false lets go of data")
	case err != nil:
		return nil, result.Advise(err, problem+", and the agent cannot tell whether replacing the object would delete data")
	}
	// The server validates before it looks for the name, so this tells whether the new object would be taken.
	_, err := w.Client.Create(ctx, d.Resource, w.Turn.Key.Namespace(), w.Body(d, d.Object, d.Manifest.Digest, nil), kube.Write{DryRun: true})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, result.Advise(err, problem+", and the member would refuse a replacement too")
	}
	if annotated {
		recreation := inventory.Recreation{Before: w.Turn.Record.Digest, Revision: w.Turn.Revision()}
		// A manifest that has the annotation needs no help, so the last one without it is remembered.
		if last := w.Turn.Record.Recreated; last.Before != "" && kube.Annotation(live.Object, recreateAnnotation) == "true" {
			recreation.Before = last.Before
		}
		w.Turn.Update(func(r *inventory.Record) { r.Recreated = recreation })
	}
	if err := w.Saver.SaveAll(ctx); err != nil {
		return nil, err
	}
	if !w.Turn.Current() {
		return result.Superseded, nil
	}
	if err := w.Client.Delete(ctx, d.Resource, w.Turn.Key, live.GetUID()); err != nil {
		return nil, err
	}
	return &result.Result{Pending: true, Wake: time.Second}, nil
}

// asAnnotated returns live with the manifest's annotations and labels laid over
// its own. A mark that comes with the refused change counts, though live lacks it.
func asAnnotated(live *kube.Object, d *Desired) *kube.Object {
	marked := &kube.Object{Unstructured: live.DeepCopy()}
	for _, field := range []string{"annotations", "labels"} {
		values, _ := fields.Path{"metadata", field}.In(d.Object).(fields.Map)
		for key, value := range values {
			Set(marked.Object, value, "metadata", field, key)
		}
	}
	return marked
}
