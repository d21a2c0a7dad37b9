package validate

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// Default fills in what KubeFleet stores and a schema cannot default: a
// MemberCluster's name label, and the policy and strategy of a
// ClusterResourcePlacement. It leaves other kinds alone.
func Default(object *unstructured.Unstructured) {
	switch gvk := object.GroupVersionKind(); {
	case gvk.Group == cluster.Group && gvk.Kind == cluster.KindMemberCluster && object.GetName() != "":
		child(child(object.Object, "metadata"), "labels")[cluster.NameLabel] = object.GetName()
	case isKind(object, placement.KindClusterResourcePlacement):
		if spec, ok := object.Object["spec"].(map[string]any); ok {
			defaultPlacement(spec)
		}
	}
}

func defaultPlacement(spec map[string]any) {
	fill(child(spec, "policy"), map[string]any{"placementType": string(placement.PickAll)})
	strategy := child(spec, "strategy")
	fill(strategy, map[string]any{"type": string(placement.RollingUpdateStrategy)})
	rolling := map[string]any{"maxUnavailable": "25%", "maxSurge": "25%", "unavailablePeriodSeconds": int64(60)}
	if strategy["type"] == string(placement.RollingUpdateStrategy) {
		fill(child(strategy, "rollingUpdate"), rolling)
	} else if reflect.DeepEqual(strategy["rollingUpdate"], rolling) {
		// Defaults written earlier must not forbid the change to External.
		delete(strategy, "rollingUpdate")
	}
	fill(child(strategy, "applyStrategy"), map[string]any{
		"type":             string(placement.ClientSideApply),
		"whenToApply":      string(placement.ApplyAlways),
		"whenToTakeOver":   string(placement.TakeOverAlways),
		"comparisonOption": string(placement.PartialComparison),
	})
}

// child returns the object in a field, which it adds if the field is absent.
// For a field of the wrong type, which the schema refuses, it returns a stand-in.
func child(parent map[string]any, name string) map[string]any {
	if parent[name] == nil {
		parent[name] = map[string]any{}
	}
	if object, ok := parent[name].(map[string]any); ok {
		return object
	}
	return map[string]any{}
}

func fill(object, defaults map[string]any) {
	for name, value := range defaults {
		if object[name] == nil {
			object[name] = value
		}
	}
}
