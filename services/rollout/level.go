package rollout

import (
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// admitLevel refuses minHealthySeconds in a log at level 1, since v0.1.0 would ignore it.
func admitLevel(s *state.State, data events.Data) error {
	applied, ok := data.(*events.ObjectApplied)
	if !ok || s.Features.Level() > 1 {
		return nil
	}
	var path *field.Path
	if _, ok := applied.Key.Placement(); ok {
		var p placement.ClusterResourcePlacement
		if err := json.Unmarshal(applied.Object, &p); err != nil {
			return err
		}
		if spec := p.Spec.Strategy.RollingUpdate; spec != nil && spec.MinHealthySeconds != nil {
			path = field.NewPath("spec", "strategy", "rollingUpdate")
		}
	} else if facts.IsStaged(applied.Key, placement.KindStagedStrategy) {
		var strategy struct{ Spec placement.StagedStrategySpec }
		if err := json.Unmarshal(applied.Object, &strategy); err != nil {
			return err
		}
		if strategy.Spec.MinHealthySeconds != nil {
			path = field.NewPath("spec")
		}
	}
	if path == nil {
		return nil
	}
	fault := field.Forbidden(path.Child("minHealthySeconds"), "it needs feature level 2; run `pennant version raise-level 2`")
	return apierrors.NewInvalid(schema.GroupKind{Group: placement.Group, Kind: applied.Key.Kind()}, applied.Key.Name(), field.ErrorList{fault})
}
