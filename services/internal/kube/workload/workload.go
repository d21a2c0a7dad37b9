// Package workload finds what can be divided among some manifests: each Deployment,
// StatefulSet and Job, with the autoscaler and the disruption budgets that go with it.
package workload

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
	"github.com/pennant-fleet/pennant/services/internal/kube/match"
	"github.com/pennant-fleet/pennant/services/internal/kube/room"
)

const (
	deploymentKind  = "Deployment.apps"
	statefulSetKind = "StatefulSet.apps"
	jobKind         = "Job.batch"
	autoscalerKind  = "HorizontalPodAutoscaler.autoscaling"
	budgetKind      = "PodDisruptionBudget.policy"
)

// The fields of a spec that are divided.
const (
	Replicas       = "replicas"
	Parallelism    = "parallelism"
	Completions    = "completions"
	MinReplicas    = "minReplicas"
	MaxReplicas    = "maxReplicas"
	MinAvailable   = "minAvailable"
	MaxUnavailable = "maxUnavailable"
)

// Count is a number to divide.
type Count struct {
	events.Counted
	Total int32
}

// Workload is an object whose replicas can be divided.
type Workload struct {
	events.ManifestRef
	// Counts begins with the replicas. The others go with them.
	Counts []Count
	// Indivisible is set for an Indexed Job, whose indexes would start from 0 on each cluster.
	Indivisible bool
	// Version sums the fields of a Job that cannot change. With another, members replace the Job and run it anew.
	Version events.Digest
}

// Replicas returns how many pods the workload runs at once.
func (w *Workload) Replicas() int32 { return w.Counts[0].Total }

// IsJob reports whether an object is a Job.
func IsJob(key events.Key) bool { return key.GroupKind() == jobKind }

// spec holds the fields that matter, of all the kinds.
type spec struct {
	Replicas, Parallelism, Completions, MinReplicas, MaxReplicas *int32
	MinAvailable, MaxUnavailable                                 *intstr.IntOrString

	Suspend                              bool
	CompletionMode                       string
	PersistentVolumeClaimRetentionPolicy struct{ WhenScaled string }
	ScaleTargetRef                       struct{ Kind, Name string }
	Selector                             *metav1.LabelSelector
	Template                             struct {
		Metadata struct{ Labels, Annotations map[string]string }
		Spec     json.RawMessage
	}
}

// Reader reads manifests, each of them once.
type Reader struct {
	manifest func(events.Digest) *events.Manifest
	specs    map[events.Digest]*spec
	pods     map[string]*room.Pod
}

// NewReader returns a reader of the manifests that a function finds.
func NewReader(manifest func(events.Digest) *events.Manifest) *Reader {
	return &Reader{manifest: manifest, specs: map[events.Digest]*spec{}, pods: map[string]*room.Pod{}}
}

// spec returns nil for a hook, and for an invalid manifest, which members get as it is and refuse.
func (r *Reader) spec(digest events.Digest) *spec {
	if known, read := r.specs[digest]; read {
		return known
	}
	var object struct{ Spec *spec }
	if m := r.manifest(digest); m == nil || hook.Of(m).IsHook() || json.Unmarshal(m.Body, &object) != nil {
		object.Spec = nil
	}
	r.specs[digest] = object.Spec
	return object.Spec
}

// Pod returns what each pod of a workload asks of a node.
func (r *Reader) Pod(digest events.Digest) *room.Pod {
	var text json.RawMessage
	if s := r.spec(digest); s != nil {
		text = s.Template.Spec
	}
	if r.pods[string(text)] == nil {
		var pod corev1.PodSpec
		_ = json.Unmarshal(text, &pod) // The member reports what is wrong with it.
		r.pods[string(text)] = room.PodOf(&pod)
	}
	return r.pods[string(text)]
}

// Idle reports whether a Job starts no pods. Members report such a one as available, although it has not finished.
func (r *Reader) Idle(digest events.Digest) bool {
	s := r.spec(digest)
	return s != nil && (s.Suspend || ptr.Deref(s.Parallelism, 1) == 0)
}

// Find returns the workloads among some objects, in their order.
func (r *Reader) Find(objects []events.ManifestRef) (workloads []Workload) {
	var autoscalers, budgets []events.ManifestRef
	for _, ref := range objects {
		switch ref.Key.GroupKind() {
		case deploymentKind, statefulSetKind, jobKind:
			if s := r.spec(ref.Digest); s != nil {
				workloads = append(workloads, newWorkload(ref, s))
			}
		case autoscalerKind:
			autoscalers = append(autoscalers, ref)
		case budgetKind:
			budgets = append(budgets, ref)
		}
	}
	workloads = slices.DeleteFunc(workloads, func(w Workload) bool { return w.Replicas() < 0 })
	for _, ref := range autoscalers {
		r.addAutoscaler(workloads, ref)
	}
	for _, ref := range budgets {
		r.addBudget(workloads, ref)
	}
	return workloads
}

func newWorkload(ref events.ManifestRef, s *spec) Workload {
	w := Workload{ManifestRef: ref, Indivisible: s.CompletionMode == "Indexed"}
	if !IsJob(ref.Key) {
		replicas := events.Counted{Object: ref.Key, Field: Replicas, KeepClaims: s.PersistentVolumeClaimRetentionPolicy.WhenScaled == "Delete"}
		w.Counts = []Count{{replicas, ptr.Deref(s.Replicas, 1)}}
		return w
	}
	fixed, _ := json.Marshal([]any{s.Template, s.Completions, s.CompletionMode}) // It was decoded from JSON.
	w.Version = events.Sum(fixed)
	w.Counts = []Count{{events.Counted{Object: ref.Key, Field: Parallelism}, ptr.Deref(s.Parallelism, 1)}}
	// A Job that gives only its parallelism works off a queue, and has no completions.
	if s.Completions != nil || s.Parallelism == nil {
		completions := ptr.Deref(s.Completions, 1)
		w.Counts[0].Total = min(w.Replicas(), completions)
		w.Counts = append(w.Counts, Count{events.Counted{Object: ref.Key, Field: Completions, OmitAtZero: true}, completions})
	}
	return w
}

// addAutoscaler also brings the workload's replicas within the bounds, as the autoscaler would.
func (r *Reader) addAutoscaler(workloads []Workload, ref events.ManifestRef) {
	s := r.spec(ref.Digest)
	if s == nil || s.MaxReplicas == nil {
		return
	}
	target := events.NewKey("apps", s.ScaleTargetRef.Kind, ref.Key.Namespace(), s.ScaleTargetRef.Name)
	i := slices.IndexFunc(workloads, func(w Workload) bool { return w.Key == target })
	least, most := ptr.Deref(s.MinReplicas, 1), *s.MaxReplicas
	if i < 0 || least < 0 || most < max(least, 1) {
		return
	}
	w := &workloads[i]
	// An autoscaler leaves a workload alone that has been scaled to 0.
	if w.Replicas() > 0 {
		w.Counts[0].Total = min(max(w.Replicas(), least), most)
	}
	w.Counts = append(w.Counts,
		Count{events.Counted{Object: ref.Key, Field: MinReplicas}, least},
		Count{events.Counted{Object: ref.Key, Field: MaxReplicas, OmitAtZero: true}, most})
}

// addBudget gives a disruption budget to the largest workload whose pods it selects. A percentage needs no dividing.
func (r *Reader) addBudget(workloads []Workload, ref events.ManifestRef) {
	s := r.spec(ref.Digest)
	if s == nil || s.Selector == nil {
		return
	}
	field, value := MinAvailable, s.MinAvailable
	if value == nil {
		field, value = MaxUnavailable, s.MaxUnavailable
	}
	if value == nil || value.Type != intstr.Int || value.IntVal < 0 {
		return
	}
	selector := match.NewLabels(s.Selector)
	var largest *Workload
	for i := range workloads {
		w := &workloads[i]
		selected := w.Key.Namespace() == ref.Key.Namespace() && selector.Matches(r.spec(w.Digest).Template.Metadata.Labels)
		if selected && (largest == nil || w.Replicas() > largest.Replicas()) {
			largest = w
		}
	}
	if largest != nil {
		largest.Counts = append(largest.Counts, Count{events.Counted{Object: ref.Key, Field: field}, value.IntVal})
	}
}
