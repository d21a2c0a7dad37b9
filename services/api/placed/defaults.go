package placed

import (
	"reflect"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// dropDefaults removes from a custom resource the fields that only its schema
// filled in, which a member's copy of the CRD fills in again.
func dropDefaults(value any, schema *apiextensionsv1.JSONSchemaProps, w written) {
	switch value := value.(type) {
	case []any:
		if schema.Items != nil && schema.Items.Schema != nil {
			for i, item := range value {
				if _, ok := item.(map[string]any); ok {
					dropDefaults(item, schema.Items.Schema, w.item(value, i))
				}
			}
		}
	case map[string]any:
		for name, field := range value {
			property, known := schema.Properties[name]
			if !known && schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil {
				dropDefaults(field, schema.AdditionalProperties.Schema, w.field(name))
				continue
			}
			// The default of an object may or may not spell out those of its fields.
			defaulted := isDefault(field, &property)
			dropDefaults(field, &property, w.field(name))
			if (defaulted || isDefault(field, &property)) && w.field(name).value() == nil {
				delete(value, name)
			}
		}
	}
}

func isDefault(value any, schema *apiextensionsv1.JSONSchemaProps) bool {
	var standard any
	return schema.Default != nil && utiljson.Unmarshal(schema.Default.Raw, &standard) == nil && reflect.DeepEqual(value, standard)
}
