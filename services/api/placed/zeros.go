package placed

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// matchZeros leaves a built-in kind with the zero values that were written.
// Encoding its Go type adds some, such as `targetPort: 0`, and omits others,
// such as `hostNetwork: false`. Only a field that is no pointer comes or goes,
// so a member decodes the same object whatever is known of the write.
func matchZeros(value any, t reflect.Type, w written) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			if _, ok := item.(map[string]any); ok && t.Kind() == reflect.Slice {
				matchZeros(item, t.Elem(), w.item(value, i))
			}
		}
	case map[string]any:
		switch t.Kind() {
		case reflect.Map:
			for key, item := range value {
				matchZeros(item, t.Elem(), w.field(key))
			}
		case reflect.Struct:
			matchFields(value, t, w)
		}
	}
}

func matchFields(fields map[string]any, t reflect.Type, w written) {
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" {
			if f.Anonymous {
				matchZeros(fields, f.Type, w)
			}
			continue
		}
		at := w.field(name)
		matchZeros(fields[name], f.Type, at)
		if !meansAbsence(fields[name], f.Type) {
			continue
		}
		// Bytes are left out: an empty caBundle waits for a controller to fill it.
		if zero := at.value(); isEmpty(zero) && f.Type.Kind() != reflect.Pointer && f.Type != reflect.TypeFor[[]byte]() {
			fields[name] = zero
		} else {
			delete(fields, name)
		}
	}
}

func meansAbsence(value any, t reflect.Type) bool {
	switch {
	case value == nil:
		return true
	case t.Kind() == reflect.Pointer:
		return false
	case t == reflect.TypeFor[metav1.LabelSelector]():
		return false // an empty selector means everything, and narrowing it is drift
	case t == reflect.TypeFor[resource.Quantity]():
		return value == "0"
	}
	return isEmpty(value)
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case nil:
		return false
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return reflect.ValueOf(value).IsZero()
}
