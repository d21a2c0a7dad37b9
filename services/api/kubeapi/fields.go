package kubeapi

import (
	"cmp"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
)

// selectableFields are what a field selector may name besides name and namespace.
func selectableFields(obj runtime.Object) fields.Set {
	switch o := obj.(type) {
	case *corev1.Secret:
		return fields.Set{"type": string(cmp.Or(o.Type, corev1.SecretTypeOpaque))}
	case *corev1.Namespace:
		return fields.Set{"status.phase": string(o.Status.Phase)}
	case *corev1.Node:
		return fields.Set{"spec.unschedulable": strconv.FormatBool(o.Spec.Unschedulable)}
	case *corev1.Service:
		return fields.Set{"spec.type": string(o.Spec.Type), "spec.clusterIP": o.Spec.ClusterIP}
	case *corev1.Pod:
		return fields.Set{
			"spec.nodeName": o.Spec.NodeName, "spec.serviceAccountName": o.Spec.ServiceAccountName,
			"spec.restartPolicy": string(o.Spec.RestartPolicy), "spec.schedulerName": o.Spec.SchedulerName,
			"status.phase": string(o.Status.Phase), "status.podIP": o.Status.PodIP,
		}
	case *corev1.Event:
		about := o.InvolvedObject
		return fields.Set{
			"involvedObject.kind": about.Kind, "involvedObject.namespace": about.Namespace,
			"involvedObject.name": about.Name, "involvedObject.uid": string(about.UID),
			"involvedObject.apiVersion": about.APIVersion, "involvedObject.fieldPath": about.FieldPath,
			"involvedObject.resourceVersion": about.ResourceVersion,
			"reason":                         o.Reason, "type": o.Type, "source": o.Source.Component,
		}
	}
	return nil
}

func (k builtin) checkFieldLabel(label, value string) (string, string, error) {
	if selectableFields(k.newObject()).Has(label) {
		return label, value, nil
	}
	return runtime.DefaultMetaV1FieldSelectorConversion(label, value)
}

func attributes(obj runtime.Object) (labels.Set, fields.Set, error) {
	labelSet, fieldSet, err := storage.DefaultNamespaceScopedAttr(obj)
	if err == nil {
		maps.Copy(fieldSet, selectableFields(obj))
	}
	return labelSet, fieldSet, err
}
