package rollout

import (
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

var (
	placementKinds = []string{placement.KindClusterResourcePlacement, placement.KindResourcePlacement}
	strategyKinds  = []string{placement.KindStagedStrategy, "Cluster" + placement.KindStagedStrategy}
)

// level2Fields lists the fields of placements and strategies that a hub of v0.1.0 would ignore.
var level2Fields = []struct{ kinds, path []string }{
	{placementKinds, []string{"spec", "strategy", "rollingUpdate", "minHealthySeconds"}},
	{strategyKinds, []string{"spec", "minHealthySeconds"}},
	{strategyKinds, []string{"spec", "independentApproval"}},
	{placementKinds, []string{"spec", "dependencies"}},
	{placementKinds, []string{"spec", "policy", "whenNoLongerMatching"}},
	{placementKinds, []string{"spec", "policy", "replicas"}},
	{placementKinds, []string{"spec", "policy", "rebalance"}},
	{placementKinds, []string{"spec", "strategy", "applyStrategy", "ownAdopted"}},
}

// admitLevel refuses a field that the log's feature level does not allow.
func admitLevel(s *state.State, data events.Data) error {
	applied, ok := data.(*events.ObjectApplied)
	if !ok || s.Features.Level() > 1 || applied.Key.Group() != placement.Group {
		return nil
	}
	var object map[string]any
	if err := json.Unmarshal(applied.Object, &object); err != nil {
		return err
	}
	for _, f := range level2Fields {
		if value, _, _ := unstructured.NestedFieldNoCopy(object, f.path...); value != nil && slices.Contains(f.kinds, applied.Key.Kind()) {
			fault := field.Forbidden(field.NewPath(f.path[0], f.path[1:]...), "it needs feature level 2; run `pennant version raise-level 2`")
			return apierrors.NewInvalid(schema.GroupKind{Group: placement.Group, Kind: applied.Key.Kind()}, applied.Key.Name(), field.ErrorList{fault})
		}
	}
	return nil
}
