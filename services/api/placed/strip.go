package placed

import (
	"reflect"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// child returns the object at a path, or nil, from which deleting does nothing.
func child(fields map[string]any, path ...string) map[string]any {
	for _, name := range path {
		fields, _ = fields[name].(map[string]any)
	}
	return fields
}

// remove deletes fields of a child, and the child if that empties it.
func remove(parent map[string]any, name string, fields ...string) {
	object := child(parent, name)
	before := len(object)
	for _, field := range fields {
		delete(object, field)
	}
	if before > 0 && len(object) == 0 {
		delete(parent, name)
	}
}

// stripCommon removes what belongs to one cluster's copy of any object.
func stripCommon(obj *unstructured.Unstructured) {
	delete(obj.Object, "status")
	remove(obj.Object, "metadata", "resourceVersion", "generation", "uid", "selfLink", "creationTimestamp",
		"deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "ownerReferences")
	if obj.GetNamespace() == "" {
		remove(obj.Object, "metadata", "namespace")
	}
	remove(child(obj.Object, "metadata"), "annotations", corev1.LastAppliedConfigAnnotation, "deployment.kubernetes.io/revision")
}

// strippers remove what a cluster allocates, so that exported manifests can be
// placed, and the defaults that the hub's own API server adds.
var strippers = map[string]func(*unstructured.Unstructured){
	"Namespace": func(obj *unstructured.Unstructured) {
		remove(child(obj.Object, "metadata"), "labels", corev1.LabelMetadataName)
		delete(obj.Object, "spec")
	},
	"Secret": func(obj *unstructured.Unstructured) {
		delete(obj.Object, "stringData") // It has been folded into data.
		if obj.Object["type"] == string(corev1.SecretTypeServiceAccountToken) {
			remove(obj.Object, "data", corev1.ServiceAccountTokenKey, corev1.ServiceAccountRootCAKey, corev1.ServiceAccountNamespaceKey)
			remove(child(obj.Object, "metadata"), "annotations", corev1.ServiceAccountUIDKey)
		}
	},
	"ClusterRole.rbac.authorization.k8s.io": func(obj *unstructured.Unstructured) {
		if obj.Object["aggregationRule"] != nil {
			delete(obj.Object, "rules") // each cluster's controller writes them
		}
	},
	"Job.batch": func(obj *unstructured.Unstructured) {
		spec := child(obj.Object, "spec")
		if spec["manualSelector"] == true {
			return
		}
		uids := []string{"controller-uid", batchv1.ControllerUidLabel}
		remove(child(spec, "selector"), "matchLabels", uids...)
		if len(child(spec, "selector")) == 0 {
			delete(spec, "selector")
		}
		remove(child(spec, "template", "metadata"), "labels", uids...)
		if len(child(spec, "template", "metadata")) == 0 {
			delete(child(spec, "template"), "metadata")
		}
		remove(child(obj.Object, "metadata"), "labels", uids...)
	},
	"PersistentVolumeClaim": func(obj *unstructured.Unstructured) {
		const boundByController = "pv.kubernetes.io/bound-by-controller"
		if obj.GetAnnotations()[boundByController] != "" || child(obj.Object, "spec")["volumeName"] == "" {
			remove(obj.Object, "spec", "volumeName")
		}
		remove(child(obj.Object, "metadata"), "annotations", boundByController, "pv.kubernetes.io/bind-completed", "volume.kubernetes.io/selected-node")
	},
	"CustomResourceDefinition.apiextensions.k8s.io": func(obj *unstructured.Unstructured) {
		spec := child(obj.Object, "spec")
		if child(spec, "conversion")["strategy"] == "None" {
			delete(spec, "conversion")
		}
		names := child(spec, "names")
		kind, _ := names["kind"].(string)
		for name, standard := range map[string]string{"singular": strings.ToLower(kind), "listKind": kind + "List"} {
			if names[name] == standard {
				delete(names, name)
			}
		}
	},
}

// stripAllocated removes the addresses and the port that some cluster gave a
// Service, and keeps those that its author chose. They cannot change on a
// member, so one that was left out or placed before is treated the same way again.
func (w Write) stripAllocated(service *unstructured.Unstructured) {
	document := func(data []byte) map[string]any {
		fields, _ := parse(data).(map[string]any)
		return fields
	}
	spec, stored, placed := child(service.Object, "spec"), child(document(w.Stored), "spec"), child(document(w.Placed), "spec")
	// A server fills these in. An author who chooses an address writes clusterIP alone, or with few others.
	exported := spec["clusterIPs"] != nil && (spec["sessionAffinity"] != nil || document(w.Body)["status"] != nil)
	for _, name := range []string{"clusterIP", "clusterIPs", "healthCheckNodePort"} {
		strip := exported
		if stored[name] != nil && reflect.DeepEqual(stored[name], spec[name]) {
			strip = placed[name] == nil
		}
		if spec["clusterIP"] == corev1.ClusterIPNone {
			strip = false
		}
		if strip || isEmpty(spec[name]) {
			remove(service.Object, "spec", name)
		}
	}
}
