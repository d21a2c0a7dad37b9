package validate

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/schemas/placement"
)

func init() {
	register(envelope, placement.Group, placement.KindClusterResourceEnvelope, placement.KindResourceEnvelope)
}

// envelope checks both kinds: the contents must be in the envelope's namespace,
// which for a ClusterResourceEnvelope is none.
func envelope(r *report, _, e *placement.ResourceEnvelope) {
	seen := map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(e.Data)) {
		path := field.NewPath("data").Key(key)
		var inner metav1.PartialObjectMetadata
		// Like a member's API server, and unlike encoding/json, this minds the case of keys.
		if err := json.Unmarshal(e.Data[key].Raw, &inner); err != nil {
			r.fail(field.Invalid(path, field.OmitValueType{}, "must be a manifest: "+err.Error()))
			continue
		}
		version, err := schema.ParseGroupVersion(inner.APIVersion)
		if err != nil || version.Version == "" || inner.Kind == "" || inner.Name == "" {
			r.fail(field.Required(path, "a manifest needs apiVersion, kind and metadata.name"))
			continue
		}
		r.invalid(path.Child("kind"), inner.Kind, validation.IsDNS1035Label(strings.ToLower(inner.Kind)))
		r.invalid(path.Child("metadata", "name"), inner.Name, content.IsPathSegmentName(inner.Name))
		kind := version.WithKind(inner.Kind).GroupKind()
		r.forbidIf(kind.Group == placement.Group && (kind.Kind == placement.KindResourceEnvelope || kind.Kind == placement.KindClusterResourceEnvelope),
			path, "an envelope cannot hold an envelope")
		if inner.Namespace != e.Namespace {
			problem := "must be the envelope's own namespace, " + e.Namespace
			if e.Namespace == "" {
				problem = "a ClusterResourceEnvelope holds only cluster-scoped objects"
			}
			r.fail(field.Invalid(path.Child("metadata", "namespace"), inner.Namespace, problem))
		}
		id := kind.String() + "/" + inner.Name
		if seen[id] {
			r.fail(field.Duplicate(path, id))
		}
		seen[id] = true
	}
}
