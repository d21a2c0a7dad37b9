package placed

import (
	"bytes"
	"encoding/json"
	"reflect"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// DropDefaults removes from a custom resource the fields that only its schema
// filled in, which a member's copy of the CRD fills in again. A field counts as
// written if the request mentions its name or the previous placed form has it.
func DropDefaults(obj map[string]any, schema *apiextensionsv1.JSONSchemaProps, request []byte, previous json.RawMessage) {
	written := func(name string) bool {
		return bytes.Contains(request, []byte(name)) || bytes.Contains(previous, []byte(`"`+name+`":`))
	}
	dropDefaults(obj, schema, written)
}

func dropDefaults(value any, schema *apiextensionsv1.JSONSchemaProps, written func(name string) bool) {
	switch value := value.(type) {
	case []any:
		if schema.Items != nil && schema.Items.Schema != nil {
			for _, item := range value {
				dropDefaults(item, schema.Items.Schema, written)
			}
		}
	case map[string]any:
		for name, field := range value {
			property, known := schema.Properties[name]
			if !known && schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil {
				dropDefaults(field, schema.AdditionalProperties.Schema, written)
				continue
			}
			// The default of an object may or may not spell out those of its fields.
			defaulted := isDefault(field, &property)
			dropDefaults(field, &property, written)
			if (defaulted || isDefault(field, &property)) && !written(name) {
				delete(value, name)
			}
		}
	}
}

func isDefault(value any, schema *apiextensionsv1.JSONSchemaProps) bool {
	var standard any
	return schema.Default != nil && utiljson.Unmarshal(schema.Default.Raw, &standard) == nil && reflect.DeepEqual(value, standard)
}
