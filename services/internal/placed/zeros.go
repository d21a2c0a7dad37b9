package placed

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
)

// dropZeros removes what encoding a built-in kind's Go type adds, such as
// `targetPort: 0` and `resources: {}`. Only a field that is no pointer goes, so a
// member decodes the same object, and `replicas: 0` and `emptyDir: {}` stay.
func dropZeros(obj *unstructured.Unstructured) {
	if t, builtin := scheme.Scheme.AllKnownTypes()[obj.GroupVersionKind()]; builtin {
		dropWithin(obj.Object, t)
	}
}

func dropWithin(value any, t reflect.Type) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch value := value.(type) {
	case []any:
		if t.Kind() == reflect.Slice {
			for _, item := range value {
				dropWithin(item, t.Elem())
			}
		}
	case map[string]any:
		switch t.Kind() {
		case reflect.Map:
			for _, item := range value {
				dropWithin(item, t.Elem())
			}
		case reflect.Struct:
			dropFields(value, t)
		}
	}
}

func dropFields(fields map[string]any, t reflect.Type) {
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" && f.Anonymous {
			dropWithin(fields, f.Type)
		} else if value, present := fields[name]; present {
			if dropWithin(value, f.Type); value == nil || isZero(value, f.Type) {
				delete(fields, name)
			}
		}
	}
}

func isZero(value any, t reflect.Type) bool {
	switch {
	case t.Kind() == reflect.Pointer:
		return false
	case t == reflect.TypeFor[metav1.LabelSelector]():
		return false // an empty selector means everything, and narrowing it is drift
	case t == reflect.TypeFor[resource.Quantity]():
		return value == "0"
	}
	if fields, ok := value.(map[string]any); ok {
		return len(fields) == 0
	}
	return reflect.ValueOf(value).IsZero()
}
