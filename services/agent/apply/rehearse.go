package apply

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// ErrNoNamespace is from a rehearsal of an object whose fields are valid, and
// whose namespace does not exist, so that admission could not judge it.
var ErrNoNamespace = errors.New("only the fields were checked, as the namespace does not exist there yet")

// Rehearse writes a manifest as a dry run, the way that Create or Change would. It
// returns the member's warnings.
func (w *Writer) Rehearse(ctx context.Context, d *Desired) (warnings []string, _ error) {
	live, err := w.Client.Get(ctx, d.Resource, w.Turn.Key)
	if err != nil {
		return nil, err
	}
	body := w.Body(d, d.Object, d.Manifest.Digest, live)
	if live == nil {
		return w.rehearseCreation(ctx, d, body)
	}
	changed, err := w.Send(ctx, d, body, live, kube.Write{Force: d.Forces(), DryRun: true})
	if kube.Immutable(err) && kube.Annotation(d.Object, recreateAnnotation) == "true" {
		warnings, err = w.rehearseCreation(ctx, d, w.Body(d, d.Object, d.Manifest.Digest, nil))
		return append(warnings, "it would be deleted and made anew, unless it holds data or was adopted"), err
	}
	if err != nil {
		return nil, err
	}
	return changed.Warnings, nil
}

func (w *Writer) rehearseCreation(ctx context.Context, d *Desired, body fields.Map) (warnings []string, _ error) {
	created, err := w.Client.Create(ctx, d.Resource, w.Turn.Key.Namespace(), body, kube.Write{DryRun: true})
	switch {
	case err == nil:
		return created.Warnings, nil
	case apierrors.IsAlreadyExists(err):
		// The server looks for the name after it has validated the object.
		return nil, nil
	case !kube.Missing(err) || !d.Resource.Namespaced:
		return nil, err
	}
	// Whether fields are valid does not depend on the namespace.
	Set(body, metav1.NamespaceDefault, "metadata", "namespace")
	if _, err := w.Client.Create(ctx, d.Resource, metav1.NamespaceDefault, body, kube.Write{DryRun: true}); apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return nil, err
	}
	return nil, ErrNoNamespace
}
