package validate

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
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
		var content metav1.PartialObjectMetadata
		if err := json.Unmarshal(e.Data[key].Raw, &content); err != nil {
			r.fail(field.Invalid(path, field.OmitValueType{}, "must be a manifest: "+err.Error()))
			continue
		}
		version, err := schema.ParseGroupVersion(content.APIVersion)
		if err != nil || version.Version == "" || content.Kind == "" || content.Name == "" {
			r.fail(field.Required(path, "a manifest needs apiVersion, kind and metadata.name"))
			continue
		}
		kind := version.WithKind(content.Kind).GroupKind()
		r.forbidIf(kind.Group == placement.Group && (kind.Kind == placement.KindResourceEnvelope || kind.Kind == placement.KindClusterResourceEnvelope),
			path, "an envelope cannot hold an envelope")
		if content.Namespace != e.Namespace {
			problem := "must be the envelope's own namespace, " + e.Namespace
			if e.Namespace == "" {
				problem = "a ClusterResourceEnvelope holds only cluster-scoped objects"
			}
			r.fail(field.Invalid(path.Child("metadata", "namespace"), content.Namespace, problem))
		}
		id := kind.String() + "/" + content.Name
		if seen[id] {
			r.fail(field.Duplicate(path, id))
		}
		seen[id] = true
	}
}
