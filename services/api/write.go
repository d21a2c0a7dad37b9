package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/defaults"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/api/placed"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// Write stages a change in the request's batch, or else commits it alone.
func (b *backend) Write(ctx context.Context, w kubeapi.Write) (*kubeapi.Record, error) {
	change, err := b.changeFor(ctx, w)
	if err != nil {
		return nil, err
	}
	result := change.record
	if w.Data == nil {
		result = w.Old
	}
	if tx := batchFrom(ctx); tx != nil {
		tx.put(change)
		return result, nil
	}
	if change.data == nil {
		return result, nil
	}
	tx := &transaction{}
	if who, ok := request.UserFrom(ctx); ok {
		tx.author = pki.Author(ctx, who.GetName())
	}
	session, done := b.commands.write(callFrom(ctx).client, result.Labels)
	defer done()
	tx.session = session
	tx.put(change)
	if err := b.stageHelmHooks(ctx, tx, change, w); err != nil {
		return nil, err
	}
	seq, err := b.committer.commit(ctx, tx)
	if err != nil {
		return nil, err
	}
	written := *result
	b.runner.Read(func(s *state.State) { written.Version = s.Restores.FirstVersion(seq - tx.eventsAfter(change.key)) })
	written.Written = written.Version
	return &written, nil
}

func (b *backend) changeFor(ctx context.Context, w kubeapi.Write) (*change, error) {
	c := &change{key: keyOf(w.Ref), old: w.Old}
	if w.Data == nil {
		c.data, c.empties = &events.ObjectDeleted{Key: c.key}, true
		return c, nil
	}
	obj, err := b.storedForm(ctx, w, c)
	if err != nil {
		return nil, err
	}
	crd := b.userDefinition(w.Kind)
	if crd != nil && w.Old != nil && !bytes.Contains(callFrom(ctx).body.Bytes(), []byte("apiVersion")) {
		keepVersion(obj, w.Old.Data)
	}
	doc, err := json.Marshal(obj.Object)
	if err != nil {
		return nil, err
	}
	if err := checkSize(c.key, doc); err != nil {
		return nil, err
	}
	manifests, err := b.placedForm(ctx, obj, c, crd)
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%s: %v", c.key, err))
	}
	warnOfPlacedForm(ctx, c, obj, manifests)
	if w.Old != nil && c.placedAsBefore && bytes.Equal(doc, w.Old.Data) {
		c.record = w.Old
		return c, nil
	}
	// A batch's later requests see this record, so it needs some version.
	c.record = &kubeapi.Record{Ref: w.Ref, Version: 1, Labels: obj.GetLabels(), Data: doc}
	c.data, c.empties = &events.ObjectApplied{Key: c.key, Object: doc, Placed: manifests}, obj.GetDeletionTimestamp() != nil
	if w.Old == nil && w.Namespace != "" {
		c.needs = append(c.needs, keyOf(kubeapi.Ref{Kind: kubeapi.NamespaceKind, Name: w.Namespace}))
	}
	if w.Old == nil && crd != nil {
		c.needs = append(c.needs, keyOf(kubeapi.Ref{Kind: kubeapi.CRDKind, Name: crd.Name}))
	}
	return c, nil
}

// storedForm returns the object without what a read adds, and with its secret values sealed.
func (b *backend) storedForm(ctx context.Context, w kubeapi.Write, c *change) (*unstructured.Unstructured, error) {
	obj := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(w.Data, &obj.Object); err != nil {
		return nil, err
	}
	if err := dropShown(ctx, obj, w); err != nil {
		return nil, err
	}
	b.markStandIn(c.key, obj)
	b.markTenantWritten(ctx, c.key, obj)
	plain, err := json.Marshal(obj.Object)
	if err != nil {
		return nil, err
	}
	if err := checkInput(c.key, plain); err != nil || !vault.Holds(w.Kind) {
		return obj, err
	}
	var previous []byte
	if w.Old != nil {
		previous = w.Old.Data
	}
	c.plain = plain
	if c.values, err = b.vault.Seal(ctx, obj, previous); err != nil {
		return nil, apierrors.NewServiceUnavailable(err.Error())
	}
	return obj, nil
}

// approvedConditions is the one part of any status that users write.
func approvedConditions(obj *unstructured.Unstructured) []any {
	conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	return slices.DeleteFunc(append([]any{}, conditions...), func(condition any) bool {
		fields, _ := condition.(map[string]any)
		return fields["type"] != "Approved"
	})
}

// keepVersion leaves a custom resource at the version of its manifest when a patch
// edits only its metadata: `kubectl label` uses the preferred version, which a
// member may not serve.
func keepVersion(obj *unstructured.Unstructured, stored []byte) {
	var old unstructured.Unstructured
	if old.UnmarshalJSON(stored) != nil {
		return
	}
	version := old.GetAPIVersion()
	old.Object["apiVersion"], old.Object["metadata"] = obj.GetAPIVersion(), obj.Object["metadata"]
	if reflect.DeepEqual(old.Object, obj.Object) {
		obj.SetAPIVersion(version)
	}
}

// placedForm returns what members get of an object, and notes in c whether that is news.
func (b *backend) placedForm(ctx context.Context, obj *unstructured.Unstructured, c *change, crd *kubeapi.CRD) ([]events.Manifest, error) {
	call := callFrom(ctx)
	write := placed.Write{Style: call.style, Body: call.body.Bytes()}
	if crd != nil {
		// The version may have been removed since.
		if validation, _ := apihelpers.GetSchemaForVersion(crd, obj.GroupVersionKind().Version); validation != nil {
			write.Schema = validation.OpenAPIV3Schema
		}
	}
	var before []events.ManifestRef
	b.runner.Read(func(s *state.State) {
		if o := s.Objects[c.key]; o != nil && len(o.Placed) > 0 {
			before, write.Stored, write.Placed = o.Placed, o.JSON, s.Manifest(o.Placed[0].Digest).Body
		}
	})
	if write.Style == placed.Replace && write.Stored != nil {
		// What the client sends back is compared with what it was shown.
		var err error
		if write.Stored, err = defaults.Add(refOf(c.key).Kind, write.Stored); err != nil {
			return nil, err
		}
	}
	manifests, err := write.Manifests(obj)
	c.placedAsBefore = slices.EqualFunc(before, manifests, func(a events.ManifestRef, b events.Manifest) bool { return a.Digest == b.Digest })
	return manifests, err
}
