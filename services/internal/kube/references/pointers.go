package references

import (
	"cmp"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
)

// pointers reads each kind that points at workloads. The fold uses it, so a further
// kind changes how logs fold and needs a new feature level.
var pointers = map[string]func(*links, []byte){
	service: reading(func(l *links, s *corev1.Service) {
		if len(s.Spec.Selector) > 0 {
			l.pods = labels.SelectorFromSet(s.Spec.Selector)
		}
	}),
	"PodDisruptionBudget.policy": reading(func(l *links, budget *policyv1.PodDisruptionBudget) {
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil {
			l.pods = selector
		}
	}),
	"HorizontalPodAutoscaler.autoscaling":      reading((*links).autoscaler),
	"VerticalPodAutoscaler.autoscaling.k8s.io": reading((*links).autoscaler),
	"ScaledObject.keda.sh":                     reading((*links).autoscaler),
}

func isPointer(key events.Key) bool { return pointers[key.GroupKind()] != nil }

// autoscaler has the field in which each kind of autoscaler names its workload.
type autoscaler struct {
	Spec struct {
		ScaleTargetRef autoscalingv2.CrossVersionObjectReference `json:"scaleTargetRef"`
		TargetRef      autoscalingv2.CrossVersionObjectReference `json:"targetRef"`
	} `json:"spec"`
}

func (l *links) autoscaler(a *autoscaler) {
	ref := cmp.Or(a.Spec.ScaleTargetRef, a.Spec.TargetRef)
	// The defaults are KEDA's.
	target := schema.FromAPIVersionAndKind(cmp.Or(ref.APIVersion, "apps/v1"), cmp.Or(ref.Kind, "Deployment"))
	l.target = events.NewKey(target.Group, target.Kind, l.key.Namespace(), ref.Name)
}

// PointsAt reports whether a manifest is a Service, an autoscaler or a disruption
// budget for one of the workloads.
func (manifests Manifests) PointsAt(ref events.ManifestRef, workloads []events.Workload) bool {
	if !isPointer(ref.Key) {
		return false
	}
	l, namespace := manifests.links(ref), ref.Key.Namespace()
	return slices.ContainsFunc(workloads, func(w events.Workload) bool {
		return w.Key == l.target || l.pods != nil && l.pods.Matches(labels.Set(w.PodLabels)) && w.Key.Namespace() == namespace
	})
}
