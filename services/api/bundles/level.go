package bundles

import (
	"encoding/json"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/admission"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/variables"
)

// checkLevel refuses bundles, and the variables that came with them, while the release before must be able to read the log.
func (ad Admission) checkLevel(a admission.Attributes) error {
	key := events.NewKey(a.GetKind().Group, a.GetKind().Kind, a.GetNamespace(), a.GetName())
	what, needed := "a bundle", events.BundleRef{}.FeatureLevel()
	if !key.IsBundle() {
		updated, _ := a.GetObject().(*unstructured.Unstructured)
		old, _ := a.GetOldObject().(*unstructured.Unstructured)
		if !state.IsOverride(key) || updated == nil || old != nil && reflect.DeepEqual(old.Object["spec"], updated.Object["spec"]) {
			return nil
		}
		if spec, err := json.Marshal(updated.Object["spec"]); err != nil || !variables.NeedsLevel(spec) {
			return err
		}
		what, needed = "a variable that reads an annotation or has a type", variables.Level
	}
	var level int
	ad.Read(func(s *state.State) { level = s.Features.Level() })
	if level < needed {
		return admission.NewForbidden(a, fmt.Errorf("%s needs feature level %d and the log is at %d: run pennant version raise-level %[2]d", what, needed, level))
	}
	return nil
}
