package kubeapi

import (
	"encoding/json"
	"errors"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
)

// The HorizontalPodAutoscaler is the one built-in kind with two stable versions.
// It is stored at v2. Through v1, an annotation carries what only v2 has.
const v2OnlyAnnotation = "pennant.dev/autoscaling-v2"

type (
	autoscalerV1 = autoscalingv1.HorizontalPodAutoscaler
	autoscalerV2 = autoscalingv2.HorizontalPodAutoscaler
	listV1       = autoscalingv1.HorizontalPodAutoscalerList
	listV2       = autoscalingv2.HorizontalPodAutoscalerList
)

type v2Only struct {
	Metrics  []autoscalingv2.MetricSpec                     `json:"metrics,omitempty"`
	Behavior *autoscalingv2.HorizontalPodAutoscalerBehavior `json:"behavior,omitempty"`
}

func addAutoscalerV1(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(autoscalingv1.SchemeGroupVersion, &autoscalerV1{}, &listV1{})
	return errors.Join(addConversion(scheme, autoscalerToV1), addConversion(scheme, autoscalerToV2), addConversion(scheme, autoscalersToV1))
}

func addConversion[From, To any](scheme *runtime.Scheme, convert func(*From, *To) error) error {
	return scheme.AddConversionFunc(new(From), new(To), func(from, to any, _ conversion.Scope) error {
		return convert(from.(*From), to.(*To))
	})
}

func isCPUUtilization(m autoscalingv2.MetricSpec) bool {
	return m.Resource != nil && m.Resource.Name == corev1.ResourceCPU && m.Resource.Target.AverageUtilization != nil
}

func autoscalerToV1(in *autoscalerV2, out *autoscalerV1) error {
	in = in.DeepCopy()
	out.ObjectMeta = in.ObjectMeta
	out.Spec = autoscalingv1.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv1.CrossVersionObjectReference(in.Spec.ScaleTargetRef),
		MinReplicas:    in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas,
	}
	out.Status = autoscalingv1.HorizontalPodAutoscalerStatus{CurrentReplicas: in.Status.CurrentReplicas, DesiredReplicas: in.Status.DesiredReplicas}
	rest := v2Only{in.Spec.Metrics, in.Spec.Behavior}
	if i := slices.IndexFunc(rest.Metrics, isCPUUtilization); i >= 0 {
		out.Spec.TargetCPUUtilizationPercentage = rest.Metrics[i].Resource.Target.AverageUtilization
		if len(rest.Metrics) == 1 {
			rest.Metrics = nil
		}
	}
	if len(rest.Metrics) == 0 && rest.Behavior == nil {
		return nil
	}
	text, err := json.Marshal(rest)
	metav1.SetMetaDataAnnotation(&out.ObjectMeta, v2OnlyAnnotation, string(text))
	return err
}

func autoscalerToV2(in *autoscalerV1, out *autoscalerV2) error {
	in = in.DeepCopy()
	var rest v2Only
	if text, ok := in.Annotations[v2OnlyAnnotation]; ok {
		if err := json.Unmarshal([]byte(text), &rest); err != nil {
			return err
		}
		delete(in.Annotations, v2OnlyAnnotation)
	}
	switch cpu, i := in.Spec.TargetCPUUtilizationPercentage, slices.IndexFunc(rest.Metrics, isCPUUtilization); {
	case cpu != nil && i >= 0:
		rest.Metrics[i].Resource.Target.AverageUtilization = cpu
	case i >= 0:
		rest.Metrics = slices.Delete(rest.Metrics, i, i+1)
	case cpu != nil:
		rest.Metrics = append(rest.Metrics, autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
			Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: cpu},
		}})
	}
	out.ObjectMeta = in.ObjectMeta
	out.Spec = autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(in.Spec.ScaleTargetRef),
		MinReplicas:    in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas, Metrics: rest.Metrics, Behavior: rest.Behavior,
	}
	return nil
}

func autoscalersToV1(in *listV2, out *listV1) error {
	out.ListMeta, out.Items = in.ListMeta, make([]autoscalerV1, len(in.Items))
	for i := range in.Items {
		if err := autoscalerToV1(&in.Items[i], &out.Items[i]); err != nil {
			return err
		}
	}
	return nil
}
