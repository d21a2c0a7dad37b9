package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/placed"
	"github.com/pennant-fleet/pennant/services/internal/state"
	"github.com/pennant-fleet/pennant/services/internal/status"
	"github.com/pennant-fleet/pennant/services/internal/vault"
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
		tx.author = who.GetName()
	}
	tx.put(change)
	seq, err := b.committer.commit(ctx, tx)
	if err != nil {
		return nil, err
	}
	written := *result
	b.runner.Read(func(s *state.State) { written.Version = s.Restores.FirstVersion(seq) })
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
	doc, err := json.Marshal(obj.Object)
	if err != nil {
		return nil, err
	}
	if w.Old != nil && bytes.Equal(doc, w.Old.Data) {
		c.record = w.Old
		return c, nil
	}
	if err := checkSize(c.key, doc); err != nil {
		return nil, err
	}
	// A batch's later requests see this record, so it needs some version.
	c.record = &kubeapi.Record{Ref: w.Ref, Version: 1, Labels: obj.GetLabels(), Data: doc}
	c.empties = obj.GetDeletionTimestamp() != nil
	if w.Old == nil && w.Namespace != "" {
		c.needs = append(c.needs, keyOf(kubeapi.Ref{Kind: kubeapi.NamespaceKind, Name: w.Namespace}))
	}
	if crd := b.userDefinition(w.Kind); crd != nil {
		if w.Old == nil {
			c.needs = append(c.needs, keyOf(kubeapi.Ref{Kind: kubeapi.CRDKind, Name: crd.Name}))
		}
		b.dropDefaults(ctx, c.key, obj, crd)
	}
	manifests, err := placed.Manifests(obj)
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%s: %v", c.key, err))
	}
	c.data = &events.ObjectApplied{Key: c.key, Object: doc, Placed: manifests}
	return c, nil
}

// storedForm returns the object without a rendered status and with its secret values sealed.
func (b *backend) storedForm(ctx context.Context, w kubeapi.Write, c *change) (*unstructured.Unstructured, error) {
	obj := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(w.Data, &obj.Object); err != nil {
		return nil, err
	}
	if err := b.keepStatus(ctx, obj, w); err != nil {
		return nil, err
	}
	plain, err := json.Marshal(obj.Object)
	if err != nil {
		return nil, err
	}
	if err := checkInput(c.key, obj.Object, plain); err != nil || !vault.Holds(w.Kind) {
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

// keepStatus undoes what Render added: an update carries the status that it read.
func (b *backend) keepStatus(ctx context.Context, obj *unstructured.Unstructured, w kubeapi.Write) error {
	if w.Old == nil || obj.Object["status"] == nil {
		return nil
	}
	if info, _ := request.RequestInfoFrom(ctx); info != nil && info.Subresource == "status" {
		obj.Object["status"] = map[string]any{"conditions": approvedConditions(obj)}
		return nil
	}
	rendered := status.Rendered(w.Kind.String())
	b.runner.Read(func(s *state.State) { rendered = rendered || status.Mirrored(s, keyOf(w.Ref)) != nil })
	if !rendered {
		return nil
	}
	var stored map[string]any
	if err := utiljson.Unmarshal(w.Old.Data, &stored); err != nil {
		return err
	}
	if obj.Object["status"] = stored["status"]; stored["status"] == nil {
		delete(obj.Object, "status")
	}
	return nil
}

// approvedConditions is the one part of any status that users write.
func approvedConditions(obj *unstructured.Unstructured) []any {
	conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	return slices.DeleteFunc(append([]any{}, conditions...), func(condition any) bool {
		fields, _ := condition.(map[string]any)
		return fields["type"] != "Approved"
	})
}

func (b *backend) dropDefaults(ctx context.Context, key events.Key, obj *unstructured.Unstructured, crd *kubeapi.CRD) {
	validation, err := apihelpers.GetSchemaForVersion(crd, obj.GroupVersionKind().Version)
	if err != nil || validation == nil || validation.OpenAPIV3Schema == nil {
		return // a version that has since been removed
	}
	var previous json.RawMessage
	b.runner.Read(func(s *state.State) {
		if o := s.Objects[key]; o != nil && len(o.Placed) > 0 {
			previous = s.Manifests[o.Placed[0].Digest].Body
		}
	})
	placed.DropDefaults(obj.Object, validation.OpenAPIV3Schema, callFrom(ctx).body.Bytes(), previous)
}
