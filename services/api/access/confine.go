package access

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/api/placed"
)

// confined checks that all in a ResourceEnvelope lands in its own namespace.
// It goes by the keys that agents act on, so no spelling of a manifest can pass
// here as one object and arrive there as another.
func confined(obj runtime.Object) error {
	envelope, ok := obj.(*unstructured.Unstructured)
	if !ok {
		return nil
	}
	if kind := envelope.GroupVersionKind(); kind.Group != placement.Group || kind.Kind != placement.KindResourceEnvelope {
		return nil
	}
	contents, err := placed.Manifests(envelope)
	if err != nil {
		return err
	}
	for _, m := range contents {
		if m.Key.Namespace() != envelope.GetNamespace() || strings.Count(string(m.Key), "/") != 2 {
			return fmt.Errorf("%q is not an object of the envelope's namespace, %s", m.Key, envelope.GetNamespace())
		}
	}
	return nil
}
