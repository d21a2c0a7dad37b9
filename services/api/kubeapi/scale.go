package kubeapi

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

var scaleKind = autoscalingv1.SchemeGroupVersion.WithKind("Scale")

// replicas is the part of a workload that /scale shows.
type replicas struct {
	wanted   **int32
	observed int32
	selector *metav1.LabelSelector
}

// replicasOf returns nil for a kind that cannot be scaled.
func replicasOf(obj runtime.Object) *replicas {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		return &replicas{&o.Spec.Replicas, o.Status.Replicas, o.Spec.Selector}
	case *appsv1.StatefulSet:
		return &replicas{&o.Spec.Replicas, o.Status.Replicas, o.Spec.Selector}
	case *appsv1.ReplicaSet:
		return &replicas{&o.Spec.Replicas, o.Status.Replicas, o.Spec.Selector}
	case *corev1.ReplicationController:
		return &replicas{&o.Spec.Replicas, o.Status.Replicas, &metav1.LabelSelector{MatchLabels: o.Spec.Selector}}
	}
	return nil
}

func scaleOf(obj runtime.Object) *autoscalingv1.Scale {
	m, r := obj.(metav1.Object), replicasOf(obj)
	return &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Name: m.GetName(), Namespace: m.GetNamespace(), UID: m.GetUID(),
			ResourceVersion: m.GetResourceVersion(), CreationTimestamp: m.GetCreationTimestamp()},
		Spec:   autoscalingv1.ScaleSpec{Replicas: ptr.Deref(*r.wanted, 1)},
		Status: autoscalingv1.ScaleStatus{Replicas: r.observed, Selector: metav1.FormatLabelSelector(r.selector)},
	}
}

type scaleREST struct {
	store  *registry.Store
	parent schema.GroupVersion
}

func (scaleREST) New() runtime.Object                                          { return &autoscalingv1.Scale{} }
func (scaleREST) Destroy()                                                     {}
func (scaleREST) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind { return scaleKind }

func (r scaleREST) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	obj, err := r.store.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return scaleOf(obj), nil
}

func (r scaleREST) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, _ rest.ValidateObjectFunc,
	validate rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	obj, _, err := r.store.Update(ctx, name, scaleUpdate{info, r.parent}, nil,
		func(ctx context.Context, obj, old runtime.Object) error {
			return validate(ctx, scaleOf(obj), scaleOf(old))
		}, false, options)
	if err != nil {
		return nil, false, err
	}
	return scaleOf(obj), false, nil
}

// scaleUpdate turns an update of a Scale into one of its workload, and moves
// the ownership of spec.replicas with it.
type scaleUpdate struct {
	rest.UpdatedObjectInfo
	parent schema.GroupVersion
}

func (u scaleUpdate) UpdatedObject(ctx context.Context, old runtime.Object) (runtime.Object, error) {
	obj := old.DeepCopyObject()
	m := obj.(metav1.Object)
	owners := managedfields.NewScaleHandler(m.GetManagedFields(), u.parent,
		managedfields.ResourcePathMappings{u.parent.String(): fieldpath.MakePathOrDie("spec", "replicas")})
	before := scaleOf(old)
	var err error
	if before.ManagedFields, err = owners.ToSubresource(); err != nil {
		return nil, err
	}
	updated, err := u.UpdatedObjectInfo.UpdatedObject(ctx, before)
	if err != nil {
		return nil, err
	}
	scale, ok := updated.(*autoscalingv1.Scale)
	if !ok {
		return nil, apierrors.NewBadRequest("the body is not a Scale")
	}
	if errs := apivalidation.ValidateNonnegativeField(int64(scale.Spec.Replicas), field.NewPath("spec", "replicas")); len(errs) > 0 {
		return nil, apierrors.NewInvalid(scaleKind.GroupKind(), m.GetName(), errs)
	}
	entries, err := owners.ToParent(scale.ManagedFields)
	if err != nil {
		return nil, err
	}
	*replicasOf(obj).wanted = &scale.Spec.Replicas
	m.SetManagedFields(entries)
	m.SetResourceVersion(scale.ResourceVersion)
	return obj, nil
}
