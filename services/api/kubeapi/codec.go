package kubeapi

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"

	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

// objectCodec turns objects of the served version into stored JSON and back.
type objectCodec interface {
	decode(data []byte, into runtime.Object) error
	// encode gets the JSON that obj replaces, or nil.
	encode(obj runtime.Object, old []byte) ([]byte, error)
}

type typedCodec struct{ runtime.Codec }

func (c typedCodec) decode(data []byte, into runtime.Object) error {
	_, _, err := c.Decode(data, nil, into)
	return err
}

func (c typedCodec) encode(obj runtime.Object, _ []byte) ([]byte, error) {
	data, err := runtime.Encode(c, obj)
	return bytes.TrimSpace(data), err
}

// customCodec serves one version of a custom resource. No webhook converts, so
// a version is a view: the stored fields that its schema knows.
type customCodec struct {
	codec      runtime.Codec
	apiVersion string
	// fixed is set for the server's own kinds, which are stored in one version.
	// Users' kinds are stored in the version that they were written in.
	fixed *fixedSchemas
}

type fixedSchemas struct {
	storedAPIVersion string
	served, stored   *schema.Structural
	// sameStatus is set if the two versions agree on the status.
	sameStatus bool
}

func (c customCodec) decode(data []byte, into runtime.Object) error {
	// The library's codec copies each object and re-encodes its metadata twice,
	// which is most of the time of a long list.
	if u, ok := into.(*unstructured.Unstructured); ok && c.fixed != nil {
		u.Object = nil
		if err := json.Unmarshal(data, &u.Object); err != nil {
			return err
		}
		u.SetAPIVersion(c.apiVersion)
		// A status is most of an object, and is made from its own Go type.
		if status, ok := u.Object["status"]; ok && c.fixed.sameStatus {
			delete(u.Object, "status")
			defer func() { u.Object["status"] = status }()
		}
		pruning.Prune(u.Object, c.fixed.served, true)
		defaulting.PruneNonNullableNullsWithoutDefaults(u.Object, c.fixed.served)
		defaulting.Default(u.Object, c.fixed.served)
		return nil
	}
	data, err := relabel(data, c.apiVersion)
	if err != nil {
		return err
	}
	_, _, err = c.codec.Decode(data, nil, into)
	return err
}

func (c customCodec) encode(obj runtime.Object, old []byte) ([]byte, error) {
	u, ok := obj.(*unstructured.Unstructured)
	if !ok {
		return nil, fmt.Errorf("a custom resource cannot be a %T", obj)
	}
	next := u.Object
	if old != nil && !bytes.HasPrefix(old, versionPrefix(c.apiVersion)) {
		var stored map[string]any
		if err := json.Unmarshal(old, &stored); err != nil {
			return nil, err
		}
		seen := u.NewEmptyInstance()
		if err := c.decode(old, seen); err != nil {
			return nil, err
		}
		next = c.keepHidden(u.DeepCopy().Object, seen.UnstructuredContent(), stored)
	}
	if c.fixed != nil && c.fixed.storedAPIVersion != c.apiVersion {
		next = runtime.DeepCopyJSON(next)
		next["apiVersion"] = c.fixed.storedAPIVersion
		defaulting.Default(next, c.fixed.stored)
	}
	return json.Marshal(next)
}

// keepHidden returns next with the stored fields that the writer could not see.
func (c customCodec) keepHidden(next, seen, stored map[string]any) map[string]any {
	if c.fixed != nil {
		restore(next, seen, stored)
		return next
	}
	// The versions of a user's kind may differ in shape, so they are never mixed.
	// A write that leaves the visible body alone keeps the stored one.
	if reflect.DeepEqual(body(next), body(seen)) && restore(runtime.DeepCopyJSON(seen), seen, stored) {
		stored["metadata"] = next["metadata"]
		return stored
	}
	return next
}

func body(obj map[string]any) map[string]any {
	obj = maps.Clone(obj)
	delete(obj, "metadata")
	return obj
}

// restore copies into next the fields that stored has and seen lacks, and
// reports whether there were any.
func restore(next, seen, stored map[string]any) (restored bool) {
	for name, value := range stored {
		if name == "metadata" {
			continue
		}
		visible, ok := seen[name]
		if !ok {
			if _, written := next[name]; !written && value != nil {
				next[name], restored = value, true
			}
			continue
		}
		switch value := value.(type) {
		case map[string]any:
			seenChild, _ := visible.(map[string]any)
			child, _ := next[name].(map[string]any)
			if child == nil {
				child = map[string]any{}
			}
			if restore(child, seenChild, value) {
				next[name], restored = child, true
			}
		case []any:
			seenItems, _ := visible.([]any)
			items, _ := next[name].([]any)
			restored = restoreItems(items, seenItems, value) || restored
		}
	}
	return restored
}

// restoreItems pairs list items by name, and those without one by position.
func restoreItems(next, seen, stored []any) (restored bool) {
	taken := map[int]bool{}
	for i := range min(len(seen), len(stored)) {
		seenItem, _ := seen[i].(map[string]any)
		storedItem, _ := stored[i].(map[string]any)
		name, named := storedItem["name"].(string)
		for j := range next {
			item, ok := next[j].(map[string]any)
			if ok && !taken[j] && (named && item["name"] == name || !named && i == j) {
				taken[j] = true
				restored = restore(item, seenItem, storedItem) || restored
				break
			}
		}
	}
	return restored
}

func versionPrefix(apiVersion string) []byte {
	return []byte(`{"apiVersion":"` + apiVersion + `"`)
}

// relabel sets an object's apiVersion, which nearly always comes first.
func relabel(data []byte, apiVersion string) ([]byte, error) {
	prefix := versionPrefix(apiVersion)
	if bytes.HasPrefix(data, prefix) {
		return data, nil
	}
	if rest, ok := bytes.CutPrefix(data, []byte(`{"apiVersion":"`)); ok {
		_, rest, _ = bytes.Cut(rest, []byte(`"`))
		return append(prefix, rest...), nil
	}
	var obj map[string]any
	if err := json.Unmarshal(data, &obj); err != nil {
		return nil, err
	}
	obj["apiVersion"] = apiVersion
	return json.Marshal(obj)
}
