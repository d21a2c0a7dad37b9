package apply

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/agent/wave"
)

// recreateAnnotation, set to "true" in a manifest, allows replacing the object to change an immutable field.
const recreateAnnotation = "pennant.dev/recreate"

// recreate deletes an object whose change touches an immutable field, if that is
// allowed. A later turn finds it missing and creates it.
func (w *Writer) recreate(ctx context.Context, d *Desired, live *kube.Object, cause error) (*result.Result, error) {
	const problem = "the change touches an immutable field"
	switch {
	case wave.OfRemoval(w.Turn.Key) == wave.RemoveContainers:
		return nil, result.Advise(cause, problem+", and this kind is never replaced")
	case kube.Annotation(d.Object, recreateAnnotation) != "true":
		return nil, result.Advise(cause, problem+"; to have the object deleted and made anew, annotate it "+recreateAnnotation+"=true")
	case w.Turn.Record.Keep:
		return nil, result.Advise(cause, problem+", and Pennant does not replace an object that it adopted; delete it on the member")
	}
	// The server validates before it looks for the name, so this tells whether the new object would be taken.
	_, err := w.Client.Create(ctx, d.Resource, w.Turn.Key.Namespace(), w.Body(d, d.Object, d.Manifest.Digest, nil), kube.Write{DryRun: true})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, result.Advise(err, problem+", and the member would refuse a replacement too")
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
