package fleetstatus

import (
	"encoding/json"
	"slices"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// custom returns the status of a custom resource's least healthy copy. While that is
// about another version, or there is none, it says so as far as the kind's schema lets it.
func (v *survey) custom(host Host) json.RawMessage {
	if v.worst.current {
		return v.copied()
	}
	crd := host.Definition(schema.GroupKind{Group: v.object.Key.Group(), Kind: v.object.Key.Kind()})
	if crd == nil {
		return nil
	}
	i := slices.IndexFunc(crd.Spec.Versions, func(version apiextensionsv1.CustomResourceDefinitionVersion) bool { return version.Storage })
	// Without the subresource, the status may be the user's own to write.
	if i < 0 || crd.Spec.Versions[i].Subresources == nil || crd.Spec.Versions[i].Subresources.Status == nil {
		return nil
	}
	var waiting struct {
		ObservedGeneration *int64             `json:"observedGeneration,omitempty"`
		Conditions         []metav1.Condition `json:"conditions,omitempty"`
	}
	// The server prunes a field that the schema lacks. One of another type would break the kind's clients.
	properties := crd.Spec.Versions[i].Schema.OpenAPIV3Schema.Properties["status"].Properties
	if field, named := properties["observedGeneration"]; !named || field.Type == "integer" {
		waiting.ObservedGeneration = &v.observed
	}
	if field, named := properties["conditions"]; !named || field.Items != nil && field.Items.Schema != nil && field.Items.Schema.Type == "object" {
		waiting.Conditions = v.conditions()
	}
	return encode(waiting)
}

// copied returns the worst copy's own status, with the hub's generations in place of the member's.
func (v *survey) copied() json.RawMessage {
	var status fields.Map
	if utiljson.Unmarshal([]byte(v.worst.JSON), &status) != nil {
		return nil
	}
	v.translate(status)
	return encode(status)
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
