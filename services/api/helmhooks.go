package api

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/helm"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
)

// Helm creates a hook, waits for it to finish and deletes it, all before a member
// has had its turn. So the hub takes a release's hooks from Helm's record of it and
// keeps them in envelopes, and the objects that Helm creates only stand in for them.

// stageHelmHooks adds to the write of a release's record the changes to its hooks' envelopes.
// They are made as the same user, who needs the right to make them.
func (s *Service) stageHelmHooks(ctx context.Context, tx *transaction, c *change, w kubeapi.Write) error {
	record := c.record
	if record == nil {
		record = c.old
	}
	if !helm.IsRecord(c.key, record.Labels) {
		return nil
	}
	var wanted []*unstructured.Unstructured
	switch status := record.Labels["status"]; {
	case w.Data != nil && helm.Current(status):
		release, err := helm.Read(w.Data)
		if err == nil {
			wanted, err = release.Envelopes(w.Namespace, s.server.Namespaced)
		}
		if err != nil {
			return apierrors.NewBadRequest(fmt.Sprintf("Helm's record %s: %v", w.Name, err))
		}
	case w.Data != nil && status == helm.Uninstalled, w.Data == nil && status == helm.Uninstalling:
	default:
		return nil // It is the record of an earlier or a failed revision.
	}

	who, _ := request.UserFrom(ctx)
	b := &batch{service: s, who: who, ignoreNotFound: true}
	stage := func(do func(context.Context, *item) error, envelope *unstructured.Unstructured) error {
		it := &item{object: envelope}
		var served bool
		it.resource, served = s.server.Resource(envelope.GroupVersionKind())
		it.locate("", served)
		if err := do(withBatch(ctx, tx), it); err != nil {
			return apierrors.NewBadRequest(fmt.Sprintf("the hub keeps this release's hooks in %s, and cannot write that: %v", it.key, err))
		}
		return nil
	}
	for _, envelope := range wanted {
		if err := stage(b.apply, envelope); err != nil {
			return err
		}
	}
	name := hook.EnvelopeName(w.Namespace, record.Labels["name"])
	for _, o := range s.backend.hookEnvelopes() {
		if o.Key.Name() != name || tx.get(o.Key) != nil {
			continue
		}
		envelope := &unstructured.Unstructured{}
		envelope.SetGroupVersionKind(helm.EnvelopeKind(o.Key.Namespace()))
		envelope.SetNamespace(o.Key.Namespace())
		envelope.SetName(name)
		if err := stage(b.delete, envelope); err != nil {
			return err
		}
	}
	return nil
}

// hookEnvelopes returns the envelopes of all Helm releases.
func (b *backend) hookEnvelopes() (envelopes []*state.Object) {
	b.runner.Read(func(s *state.State) {
		for _, namespace := range []string{"", "any"} {
			for _, key := range s.OfKind(helm.EnvelopeKind(namespace).GroupKind().String()) {
				if hook.IsEnvelope(key) {
					envelopes = append(envelopes, s.Objects[key])
				}
			}
		}
	})
	return envelopes
}

// markStandIn turns an object into a stand-in if it is a hook that a release's envelope holds.
func (b *backend) markStandIn(key events.Key, obj *unstructured.Unstructured) {
	holds := func(envelope *state.Object) bool {
		return slices.ContainsFunc(envelope.Placed, func(ref events.ManifestRef) bool { return ref.Key == key })
	}
	if hook.Annotations(obj.GetAnnotations()).IsHook() && slices.ContainsFunc(b.hookEnvelopes(), holds) {
		helm.MakeStandIn(obj)
		return
	}
	unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", helm.StandInAnnotation)
}

// eventsAfter counts the events that follow an object's in a commit of one write and its envelopes, which goes by key.
func (tx *transaction) eventsAfter(key events.Key) (n uint64) {
	for other, c := range tx.changes {
		if other > key && c.data != nil {
			n++
		}
	}
	return n
}
