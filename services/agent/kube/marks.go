package kube

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// The kinds that the agent treats in a way of their own, as events.Key.GroupKind spells them.
const (
	NamespaceKind = "Namespace"
	SecretKind    = "Secret"
	JobKind       = "Job.batch"
	CRDKind       = "CustomResourceDefinition.apiextensions.k8s.io"
)

// The marks that the agent puts on the objects that it applies.
const (
	// ManagedLabel selects the objects to watch. It never justifies a deletion.
	ManagedLabel = "pennant.dev/managed"
	// DigestAnnotation names the manifest that an object was last given.
	DigestAnnotation = "pennant.dev/manifest"
	// TokenAnnotation holds the token under which an object was created.
	TokenAnnotation = "pennant.dev/created"
)

// Labelled reports whether an object has the agent's label.
func Labelled(live *Object) bool {
	return fields.Path{"metadata", "labels", ManagedLabel}.In(live.Object) == "true"
}

// Annotation returns an annotation of an object or a manifest, or "".
func Annotation(obj fields.Map, key string) string {
	value, _ := fields.Path{"metadata", "annotations", key}.In(obj).(string)
	return value
}

// OwnField reports whether the agent's apply owns a field of the object.
func OwnField(live *Object, path fields.Path) bool {
	entries := live.GetManagedFields()
	i := fields.Applier(entries, Manager)
	return i >= 0 && fields.Owns(entries[i], path, live.Object)
}

// MetadataPatch returns a merge patch that fails if the object is no longer as live shows it.
func MetadataPatch(live *Object, metadata fields.Map) fields.Map {
	metadata["resourceVersion"] = live.GetResourceVersion()
	return fields.Map{"metadata": metadata}
}

// ManagedFieldsPatch returns the metadata that replaces an object's managed fields.
func ManagedFieldsPatch(entries []metav1.ManagedFieldsEntry) fields.Map {
	if len(entries) == 0 {
		entries = []metav1.ManagedFieldsEntry{{}} // The server takes an empty list as "unchanged".
	}
	return fields.Map{"managedFields": entries}
}
