package fleetstatus

import (
	"cmp"
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/statuskind"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// workload is the part of a stored workload that its status depends on.
type workload struct {
	Spec struct {
		Replicas *int32
		Suspend  bool
	}
}

// podsOf returns a sighting's pods. Only those of the hub's present manifest count as updated.
func podsOf(c sighting, wanted int32) wire.Pods {
	if c.inferred {
		return wire.Pods{Wanted: wanted, All: wanted, Updated: wanted, Ready: wanted, Available: wanted}
	}
	if c.Pods == (wire.Pods{}) && !c.observed() {
		return wire.Pods{Wanted: wanted}
	}
	if !c.observed() {
		c.Pods.Updated = 0
	}
	return c.Pods
}

// scaled returns pods as if another number were wanted. An override or an autoscaler may
// give a cluster its own, and clients compare with the hub's. Rounding hides no shortfall or surplus.
func scaled(pods wire.Pods, wanted int32) wire.Pods {
	scale := func(n int32) int32 {
		switch {
		case pods.Wanted <= 0:
			return wanted + n
		case n > pods.Wanted:
			return wanted + int32((int64(n-pods.Wanted)*int64(wanted)+int64(pods.Wanted)-1)/int64(pods.Wanted))
		}
		return int32(int64(n) * int64(wanted) / int64(pods.Wanted))
	}
	return wire.Pods{Wanted: wanted, All: scale(pods.All), Updated: scale(pods.Updated), Ready: scale(pods.Ready), Available: scale(pods.Available)}
}

// pods returns the sums of a divided workload, and the least advanced cluster's counts of any other.
func (v *survey) pods() (pods wire.Pods) {
	wanted := ptr.Deref(state.Decode[workload](v.object).Spec.Replicas, 1)
	switch {
	case len(v.sightings) == 0:
		return wire.Pods{}
	case v.divided:
		pods = v.sum(wanted)
	default:
		pods = v.leastAdvanced(wanted)
	}
	// A pod that keeps crashing is counted as ready in between. Clients go by the counts alone.
	if !v.allReady() && pods.Wanted > 0 && pods.All == pods.Wanted && min(pods.Updated, pods.Available) >= pods.Wanted {
		pods.Ready, pods.Available = pods.Wanted-1, pods.Wanted-1
	}
	return pods
}

func (v *survey) sum(wanted int32) (sum wire.Pods) {
	var shares int32
	for _, c := range v.sightings {
		pods := podsOf(c, c.share)
		shares += c.share
		sum = wire.Pods{
			Wanted: sum.Wanted + pods.Wanted, All: sum.All + pods.All, Updated: sum.Updated + pods.Updated,
			Ready: sum.Ready + pods.Ready, Available: sum.Available + pods.Available,
		}
	}
	v.unbalanced = shares != wanted
	if v.unbalanced || v.ready < len(v.sightings) {
		// Pods beyond the hub's count are on their way out, so they are not up to date.
		sum.Wanted, sum.Updated = wanted, min(sum.Updated, wanted)
	}
	return scaled(sum, wanted)
}

func (v *survey) leastAdvanced(wanted int32) wire.Pods {
	counts := func(c sighting) wire.Pods {
		if v.kind == statuskind.DaemonSet { // It has no count of its own.
			return podsOf(c, 1)
		}
		return scaled(podsOf(c, wanted), wanted)
	}
	return counts(slices.MinFunc(v.sightings, func(a, b sighting) int {
		if a.ready() != b.ready() || a.inferred != b.inferred {
			return worstFirst(a, b)
		}
		x, y := counts(a), counts(b)
		return cmp.Or(cmp.Compare(y.Wanted-y.Available, x.Wanted-x.Available), cmp.Compare(y.Wanted-y.Updated, x.Wanted-x.Updated),
			cmp.Compare(y.All, x.All), worstFirst(a, b))
	}))
}

func (v *survey) deployment() json.RawMessage {
	pods := v.pods()
	// Clients know a rollout's end and its failure by the reasons that Kubernetes gives.
	progressing := v.condition("Progressing", len(v.sightings) > 0)
	if v.allReady() {
		progressing.Reason = "NewReplicaSetAvailable"
	} else if slices.ContainsFunc(v.sightings, func(c sighting) bool { return c.Stuck && c.observed() }) {
		progressing.Status, progressing.Reason = metav1.ConditionFalse, "ProgressDeadlineExceeded"
	}
	return encode(appsv1.DeploymentStatus{
		ObservedGeneration: v.observed, Replicas: pods.All, UpdatedReplicas: pods.Updated, ReadyReplicas: pods.Ready,
		AvailableReplicas: pods.Available, UnavailableReplicas: max(pods.Wanted-pods.Available, 0),
		Conditions: convert[appsv1.DeploymentCondition]([]metav1.Condition{v.condition("Available", v.allReady()), progressing}),
	})
}

func (v *survey) statefulSet() json.RawMessage {
	pods := v.pods()
	// For this kind kubectl goes by the pods that are ready, even if they are not available or up to date.
	if !v.allReady() && v.observed == v.object.Generation {
		pods.Ready = min(pods.Ready, max(pods.Wanted-1, 0))
		pods.Available = min(pods.Available, pods.Ready)
	}
	return encode(appsv1.StatefulSetStatus{
		ObservedGeneration: v.observed, Replicas: pods.All, CurrentReplicas: pods.All, UpdatedReplicas: pods.Updated,
		ReadyReplicas: pods.Ready, AvailableReplicas: pods.Available, Conditions: convert[appsv1.StatefulSetCondition](v.conditions()),
	})
}

func (v *survey) daemonSet() json.RawMessage {
	pods := v.pods()
	return encode(appsv1.DaemonSetStatus{
		ObservedGeneration: v.observed, DesiredNumberScheduled: pods.Wanted, CurrentNumberScheduled: pods.All,
		UpdatedNumberScheduled: pods.Updated, NumberReady: pods.Ready, NumberAvailable: pods.Available,
		NumberUnavailable: max(pods.Wanted-pods.Available, 0), Conditions: convert[appsv1.DaemonSetCondition](v.conditions()),
	})
}

func (v *survey) replicaSet() json.RawMessage {
	pods := v.pods()
	return encode(appsv1.ReplicaSetStatus{
		ObservedGeneration: v.observed, Replicas: pods.All, FullyLabeledReplicas: pods.All,
		ReadyReplicas: pods.Ready, AvailableReplicas: pods.Available, Conditions: convert[appsv1.ReplicaSetCondition](v.conditions()),
	})
}
