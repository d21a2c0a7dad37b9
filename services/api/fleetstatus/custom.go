package fleetstatus

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// custom returns the status of a custom resource's least healthy copy. Until all clusters
// are ready it says so too, as far as the kind's schema lets it, whatever that copy says.
func (v *survey) custom(host Host) json.RawMessage {
	var status fields.Map
	if v.worst.current {
		status = v.copied()
	}
	if properties, has := statusSchema(host, v.object.Key); has && !v.allReady() {
		status = v.waiting(status, properties)
	}
	if status == nil {
		return nil
	}
	return encode(status)
}

// statusSchema reports false without the status subresource, since the status may then be the user's own to write.
func statusSchema(host Host, key events.Key) (properties map[string]apiextensionsv1.JSONSchemaProps, has bool) {
	crd := host.Definition(schema.GroupKind{Group: key.Group(), Kind: key.Kind()})
	if crd == nil {
		return nil, false
	}
	i := slices.IndexFunc(crd.Spec.Versions, func(version apiextensionsv1.CustomResourceDefinitionVersion) bool { return version.Storage })
	if i < 0 || crd.Spec.Versions[i].Subresources == nil || crd.Spec.Versions[i].Subresources.Status == nil {
		return nil, false
	}
	return crd.Spec.Versions[i].Schema.OpenAPIV3Schema.Properties["status"].Properties, true
}

// waiting adds to a copy's status, or to none, what keeps clients waiting.
// The server prunes a field that the schema lacks. One of another type would break the kind's clients.
func (v *survey) waiting(own fields.Map, properties map[string]apiextensionsv1.JSONSchemaProps) fields.Map {
	status := fields.Map{}
	if field, named := properties["observedGeneration"]; !named || field.Type == "integer" {
		status["observedGeneration"] = v.observed
	}
	maps.Copy(status, own)
	field, named := properties["conditions"]
	conditions, isList := status["conditions"].([]any)
	if named && (field.Items == nil || field.Items.Schema == nil || field.Items.Schema.Type != "object") || !isList && status["conditions"] != nil {
		return status
	}
	for _, fleets := range v.conditions() {
		i := slices.IndexFunc(conditions, func(c any) bool { return fieldOf(c, "type") == fleets.Type })
		if i < 0 {
			conditions = append(conditions, fleets)
		} else if fieldOf(conditions[i], "status") != string(fleets.Status) {
			conditions[i] = fleets
		}
	}
	status["conditions"] = conditions
	return status
}

func fieldOf(condition any, name string) any {
	all, _ := condition.(fields.Map)
	return all[name]
}

// copied returns the worst copy's own status, with the hub's generations in place of the member's.
func (v *survey) copied() (status fields.Map) {
	if utiljson.Unmarshal([]byte(v.worst.JSON), &status) != nil {
		return nil
	}
	v.translate(status)
	return status
}

// translate rewrites each observedGeneration, such as those of conditions.
func (v *survey) translate(value any) {
	hubs := func(members int64) int64 {
		if members >= v.worst.Generation {
			return v.observed
		}
		return max(min(v.observed, v.object.Generation-1), 0)
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			v.translate(item)
		}
	case fields.Map:
		for _, field := range value {
			v.translate(field)
		}
		switch generation := value["observedGeneration"].(type) {
		case int64:
			value["observedGeneration"] = hubs(generation)
		case string:
			if n, err := strconv.ParseInt(generation, 10, 64); err == nil {
				value["observedGeneration"] = strconv.FormatInt(hubs(n), 10)
			}
		}
	}
}
