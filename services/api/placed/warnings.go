package placed

import (
	"bytes"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
)

const ownAddress = "each member allocates its own, since the Service is an export or was placed without it; to choose it, make the Service anew without clusterIPs"

// omissions lists, by kind, the fields that a user may have meant and that the placed form can lack.
var omissions = map[string][]struct {
	path fields.Path
	why  string
}{
	"Service": {
		{fields.Path{"spec", "clusterIP"}, ownAddress},
		{fields.Path{"spec", "healthCheckNodePort"}, ownAddress},
	},
	"Secret":                                {{fields.Path{"data", "token"}, "each member issues its own"}},
	"PersistentVolumeClaim":                 {{fields.Path{"spec", "volumeName"}, "it is a binding that another cluster made"}},
	"ClusterRole.rbac.authorization.k8s.io": {{fields.Path{"rules"}, "each member fills them in from the aggregationRule"}},
}

// Warnings says what members do not get of an object whose placed form is manifests.
func Warnings(obj *unstructured.Unstructured, manifests []events.Manifest) (warnings []string) {
	annotations := hook.Annotations(obj.GetAnnotations())
	warnings = annotations.Warnings()
	switch why := clustersOwn(obj); {
	case obj.GetDeletionTimestamp() != nil || hubsOwn(obj):
		return nil
	case len(manifests) == 0 && annotations.IsHook():
		return warnings
	case len(manifests) == 0 && why != "":
		return []string{"it is not placed, as " + why + "; to place it all the same, put it in an envelope"}
	case len(manifests) == 0:
		return []string{"it is not placed, as it was written to an earlier release; apply it again"}
	}
	if len(obj.GetOwnerReferences()) > 0 {
		warnings = append(warnings, "/metadata/ownerReferences is not placed: the owners have other UIDs on each member")
	}
	for _, omission := range omissions[manifests[0].Key.GroupKind()] {
		if written := omission.path.In(obj.Object); written != nil && !isEmpty(written) && omission.path.In(parse(manifests[0].Body)) == nil {
			warnings = append(warnings, fmt.Sprintf("%s is not placed: %s", omission.path, omission.why))
		}
	}
	return warnings
}

// MayWarn reports whether Warnings can have anything to say of a stored object, without decoding it.
func MayWarn(key events.Key, stored []byte, placed int) bool {
	return placed == 0 || omissions[key.GroupKind()] != nil || bytes.Contains(stored, []byte(`"ownerReferences":`))
}
