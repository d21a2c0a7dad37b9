package placed

import (
	"encoding/base64"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Bundled gives an object of a bundle the form in which members get it. That is
// as written, whatever its kind, apart from what belongs to one cluster's copy.
func Bundled(obj *unstructured.Unstructured) error {
	// Templates leave a null wherever a value is empty, and a member would own that field.
	dropNulls(obj.Object["metadata"])
	kind := obj.GroupVersionKind().GroupKind()
	if isBuiltin(obj.GroupVersionKind()) {
		dropNulls(obj.Object)
	}
	if err := checkPolicyLabel(obj, true); err != nil {
		return err
	}
	stripCommon(obj)
	if kind == (schema.GroupKind{Group: rbacv1.GroupName, Kind: "ClusterRole"}) {
		strippers[kind.String()](obj)
	}
	return FoldSecret(obj)
}

// dropNulls removes fields that are null. In a map of texts, such as labels, Kubernetes reads a null as empty text.
func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for name, field := range value {
			texts, isMap := field.(map[string]any)
			if isMap && (name == "labels" || name == "annotations" || name == "data" || name == "stringData") {
				emptyNulls(texts)
			} else if field == nil {
				delete(value, name)
			}
			dropNulls(field)
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

func emptyNulls(texts map[string]any) {
	for key, text := range texts {
		if text == nil {
			texts[key] = ""
		}
	}
}

// FoldSecret moves a Secret's stringData into its data, as an API server does,
// and checks that every value can be sealed. It leaves other kinds alone.
func FoldSecret(obj *unstructured.Unstructured) error {
	if obj.GroupVersionKind().GroupKind() != (schema.GroupKind{Kind: "Secret"}) {
		return nil
	}
	data := map[string]any{}
	for _, name := range []string{"data", "stringData"} {
		values, isMap := obj.Object[name].(map[string]any)
		if !isMap && obj.Object[name] != nil {
			return fmt.Errorf("a Secret's %s must be a map", name)
		}
		for key, value := range values {
			text, isText := value.(string)
			if !isText && value != nil {
				return fmt.Errorf("%s[%s]: a Secret's values must be strings", name, key)
			}
			if name == "stringData" {
				text = base64.StdEncoding.EncodeToString([]byte(text))
			}
			data[key] = text
		}
		delete(obj.Object, name)
	}
	if len(data) > 0 {
		obj.Object["data"] = data
	}
	return nil
}
