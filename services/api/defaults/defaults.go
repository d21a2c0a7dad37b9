// Package defaults shows on a read those of Kubernetes' defaults that clients depend
// on, and takes them out of a write again. They are never stored, so no member gets them.
package defaults

import (
	"encoding/json"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// noAddress stands for the cluster IP that each member gives a load balancer.
// Helm and Flux wait for as long as it has none.
const noAddress = "0.0.0.0"

// fieldDefault is the value of a field of the spec that was left out.
type fieldDefault struct {
	path  fields.Path
	value any
	// applies, if set, must be true of the object as it was written.
	applies func(obj fields.Map) bool
}

func inSpec(path ...string) fields.Path { return append(fields.Path{"spec"}, path...) }

func rolling(strategy string) func(fields.Map) bool {
	return func(obj fields.Map) bool {
		written := inSpec(strategy, "type").In(obj)
		return written == nil || written == "RollingUpdate"
	}
}

var oneReplica = fieldDefault{path: inSpec("replicas"), value: int64(1)}

var byKind = map[string][]fieldDefault{
	"Deployment.apps": {
		oneReplica,
		{path: inSpec("strategy", "type"), value: "RollingUpdate"},
		{inSpec("strategy", "rollingUpdate", "maxSurge"), "25%", rolling("strategy")},
		{inSpec("strategy", "rollingUpdate", "maxUnavailable"), "25%", rolling("strategy")},
	},
	"StatefulSet.apps": {
		oneReplica,
		{path: inSpec("updateStrategy", "type"), value: "RollingUpdate"},
		{inSpec("updateStrategy", "rollingUpdate", "partition"), int64(0), rolling("updateStrategy")},
	},
	"DaemonSet.apps": {
		{path: inSpec("updateStrategy", "type"), value: "RollingUpdate"},
		{inSpec("updateStrategy", "rollingUpdate", "maxUnavailable"), int64(1), rolling("updateStrategy")},
	},
	"ReplicaSet.apps":       {oneReplica},
	"ReplicationController": {oneReplica},
	"Job.batch": {
		{inSpec("backoffLimit"), int64(6), func(obj fields.Map) bool { return inSpec("backoffLimitPerIndex").In(obj) == nil }},
	},
	"Service": {
		{path: inSpec("type"), value: "ClusterIP"},
		{inSpec("clusterIP"), noAddress, func(obj fields.Map) bool { return inSpec("type").In(obj) == "LoadBalancer" }},
	},
}

// Any reports whether a kind is shown with defaults.
func Any(kind schema.GroupKind) bool { return byKind[kind.String()] != nil }

func (d fieldDefault) shownFor(obj fields.Map) bool {
	return obj != nil && d.path.In(obj) == nil && (d.applies == nil || d.applies(obj))
}

// Add returns a stored object with its defaults.
func Add(kind schema.GroupKind, stored []byte) ([]byte, error) {
	if !Any(kind) {
		return stored, nil
	}
	var obj fields.Map
	if err := utiljson.Unmarshal(stored, &obj); err != nil {
		return nil, err
	}
	for _, d := range byKind[kind.String()] {
		if d.shownFor(obj) {
			if err := unstructured.SetNestedField(obj, d.value, d.path...); err != nil {
				return nil, err
			}
		}
	}
	return json.Marshal(obj)
}

// Remove takes out of obj the defaults that were shown for stored, which is nil for a
// new object. It leaves those for which meant is true: the writer chose that very value.
func Remove(kind schema.GroupKind, obj, stored fields.Map, meant func(fields.Path) bool) {
	for _, d := range byKind[kind.String()] {
		if !reflect.DeepEqual(d.path.In(obj), d.value) || d.value != noAddress && (!d.shownFor(stored) || meant(d.path)) {
			continue
		}
		unstructured.RemoveNestedField(obj, d.path...)
		for parent := d.path[:len(d.path)-1]; len(parent) > 1; parent = parent[:len(parent)-1] {
			if left, _ := parent.In(obj).(fields.Map); len(left) == 0 && parent.In(stored) == nil {
				unstructured.RemoveNestedField(obj, parent...)
			}
		}
	}
}
