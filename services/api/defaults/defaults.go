// Package defaults shows on a read those of Kubernetes' defaults that clients depend
// on, and takes them out of a write again. They are never stored, so no member gets them.
package defaults

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// fieldDefault is the value of a field that was left out.
type fieldDefault struct {
	// within leads to the parts of an object that have the field. * stands for each item of a list.
	within, field fields.Path
	value         any
	// applies, if set, must be true of the object as it was written.
	applies func(obj fields.Map) bool
}

// Any reports whether a kind is shown with defaults.
func Any(kind schema.GroupKind) bool { return byKind[kind.String()] != nil }

// visit calls found with each part of value that within leads to, and the path to it.
func visit(value any, at, within fields.Path, found func(part fields.Map, at fields.Path)) {
	switch value := value.(type) {
	case fields.Map:
		if len(within) == 0 {
			found(value, at)
		} else if child := value[within[0]]; child != nil {
			visit(child, append(at, within[0]), within[1:], found)
		}
	case []any:
		for i, item := range value {
			visit(item, append(at, strconv.Itoa(i)), within[1:], found)
		}
	}
}

func (d fieldDefault) shownFor(obj fields.Map, path fields.Path) bool {
	return obj != nil && path.In(obj) == nil && (d.applies == nil || d.applies(obj))
}

// Add returns a stored object with its defaults.
func Add(kind schema.GroupKind, stored []byte) ([]byte, error) {
	if !Any(kind) {
		return stored, nil
	}
	var obj fields.Map
	if err := utiljson.Unmarshal(stored, &obj); err != nil {
		return nil, err
	}
	for _, d := range byKind[kind.String()] {
		visit(obj, nil, d.within, func(part fields.Map, at fields.Path) {
			if d.shownFor(obj, slices.Concat(at, d.field)) {
				_ = unstructured.SetNestedField(part, d.value, d.field...) // The object was encoded from its Go type.
			}
		})
	}
	return json.Marshal(obj)
}

// Remove takes out of obj the defaults that were shown for stored, which is nil for a
// new object. It leaves those for which meant is true: the writer chose that very value.
func Remove(kind schema.GroupKind, obj, stored fields.Map, meant func(fields.Path) bool) {
	for _, d := range byKind[kind.String()] {
		visit(obj, nil, d.within, func(part fields.Map, at fields.Path) {
			path := slices.Concat(at, d.field)
			if !reflect.DeepEqual(d.field.In(part), d.value) || d.value != noAddress && (!d.shownFor(stored, path) || meant(path)) {
				return
			}
			unstructured.RemoveNestedField(part, d.field...)
			for parent := d.field[:len(d.field)-1]; len(parent) > 0; parent = parent[:len(parent)-1] {
				if left, _ := parent.In(part).(fields.Map); len(left) == 0 && slices.Concat(at, parent).In(stored) == nil {
					unstructured.RemoveNestedField(part, parent...)
				}
			}
		})
	}
}
