package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/util/csaupgrade"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/api/placed"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

const (
	fieldManager      = "pennant"
	clientSideManager = "kubectl-client-side-apply"
)

func (b *batch) apply(ctx context.Context, it *item) error {
	if b.applyAgain(ctx, it) {
		return nil
	}
	body, err := it.object.MarshalJSON()
	if err != nil {
		return err
	}
	answer, err := b.service.server.Do(ctx, b.who, kubeapi.Request{
		Method: http.MethodPatch, Path: it.path() + "?force=true&fieldValidation=Strict&fieldManager=" + fieldManager,
		ContentType: string(types.ApplyYAMLPatchType), Body: escapeForYAML(body),
	})
	it.warnings = answer.Warnings
	if err != nil {
		return err
	}
	c := batchFrom(ctx).get(it.key)
	it.action = settle(c)
	b.rememberApply(it, c)
	return nil
}

// escapeForYAML escapes the characters that JSON allows in a string and YAML,
// as which the server reads an apply, refuses or takes for a line break.
func escapeForYAML(doc []byte) []byte {
	unsafe := func(r rune) bool { return r >= 0x7f && r <= 0x9f || r == 0xfeff || r == 0xfffe || r == 0xffff }
	if !bytes.ContainsFunc(doc, unsafe) {
		return doc
	}
	var escaped []byte
	for _, r := range string(doc) {
		if unsafe(r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		} else {
			escaped = utf8.AppendRune(escaped, r)
		}
	}
	return escaped
}

// applyUnchecked stages an object whose schema is not served yet.
func (b *batch) applyUnchecked(ctx context.Context, it *item) error {
	// The fold reads the metadata, whatever the schema.
	if _, _, err := objectmeta.GetObjectMeta(it.object.Object, false); err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("metadata: %v", err))
	}
	ref := refOf(it.key)
	old, _, err := b.service.backend.Get(ctx, ref)
	if err != nil {
		return err
	}
	needs := []query.Permission{it.permission("patch")}
	if old == nil {
		needs = append(needs, it.permission("create"))
	}
	ctx = request.WithUser(ctx, b.who)
	if err := rpc.Authorize(ctx, b.service.config.Authorizer, needs...); err != nil {
		return err
	}
	if ref.Namespace != "" {
		if namespace, _, err := b.service.backend.Get(ctx, kubeapi.Ref{Kind: kubeapi.NamespaceKind, Name: ref.Namespace}); namespace == nil {
			return cmp.Or(err, kubeapi.NoNamespace(ref.Namespace))
		}
	}
	c := &call{style: placed.Apply}
	if err := json.NewEncoder(&c.body).Encode(it.object.Object); err != nil {
		return err
	}
	if _, err := b.service.backend.Write(context.WithValue(ctx, callKey{}, c), kubeapi.Write{Ref: ref, Old: old, Data: c.body.Bytes()}); err != nil {
		return err
	}
	it.action = settle(batchFrom(ctx).get(it.key))
	return nil
}

func (b *batch) delete(ctx context.Context, it *item) error {
	answer, err := b.service.server.Do(ctx, b.who, kubeapi.Request{Method: http.MethodDelete, Path: it.path()})
	it.action, it.warnings = events.Deleted, answer.Warnings
	if apierrors.IsNotFound(err) && b.ignoreNotFound {
		it.action = events.Absent
		return nil
	}
	return err
}

// settle names what an apply did. It takes back one that would change only who
// manages the fields, so that applying what kubectl applied appends nothing.
func settle(c *change) events.Action {
	switch {
	case c.record == nil:
		return events.Deleted // the apply removed the last finalizer
	case c.old == nil:
		return events.Created
	case c.data != nil && (!c.placedAsBefore || !reflect.DeepEqual(substance(c.old.Data), substance(c.record.Data))):
		return events.Configured
	}
	c.record, c.data, c.plain, c.values = c.old, nil, nil, nil
	return events.Unchanged
}

func substance(doc []byte) map[string]any {
	var obj unstructured.Unstructured
	_ = utiljson.Unmarshal(doc, &obj.Object) // the backend encoded it
	obj.SetManagedFields(nil)
	unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if len(obj.GetAnnotations()) == 0 {
		obj.SetAnnotations(nil)
	}
	return obj.Object
}

// takeOverFromKubectl gives the batch's manager the fields of a client-side
// apply, so that it removes those which the manifest has dropped since.
func takeOverFromKubectl(doc []byte) ([]byte, error) {
	if !bytes.Contains(doc, []byte(clientSideManager)) {
		return doc, nil
	}
	var obj unstructured.Unstructured
	if err := obj.UnmarshalJSON(doc); err != nil {
		return nil, err
	}
	if err := csaupgrade.UpgradeManagedFields(&obj, sets.New(clientSideManager), fieldManager); err != nil {
		return nil, err
	}
	return json.Marshal(obj.Object)
}
