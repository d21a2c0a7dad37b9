package placement

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The kinds of override.
const (
	KindClusterResourceOverride = "ClusterResourceOverride"
	KindResourceOverride        = "ResourceOverride"
)

// Variables in the value of a patch or of a chart. A prefix continues with a key, optionally ":number" or ":boolean", and "}".
const (
	VariableClusterName      = "${MEMBER-CLUSTER-NAME}"
	VariableLabelPrefix      = "${MEMBER-CLUSTER-LABEL-KEY-"
	VariableAnnotationPrefix = "${MEMBER-CLUSTER-ANNOTATION-KEY-"
)

// ClusterResourceOverride changes cluster-scoped objects for some clusters.
// One that names a Namespace also changes every placed object in it.
//
// +kubebuilder:resource:scope=Cluster,categories={fleet,fleet-placement}
type ClusterResourceOverride struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which objects change, and how.
	Spec ClusterResourceOverrideSpec `json:"spec"`
}

// ResourceOverride changes objects of its own namespace for some clusters.
// It is applied after every ClusterResourceOverride.
//
// +kubebuilder:resource:scope=Namespaced,categories={fleet,fleet-placement}
type ResourceOverride struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which objects change, and how.
	Spec ResourceOverrideSpec `json:"spec"`
}

// OverrideSpec is what both kinds of override have in common.
//
// +kubebuilder:validation:XValidation:rule="has(self.placement) ? has(oldSelf.placement) && self.placement == oldSelf.placement : !has(oldSelf.placement)",message="placement cannot be added, changed or removed"
type OverrideSpec struct {
	// Placement limits the override to one placement. Without it, the override
	// applies in every placement that selects the object.
	Placement *PlacementRef `json:"placement,omitempty"`
	// Policy holds the changes.
	Policy *OverridePolicy `json:"policy"`
}

// ClusterResourceOverrideSpec says which cluster-scoped objects change, and how.
type ClusterResourceOverrideSpec struct {
	OverrideSpec `json:",inline"`
	// ClusterResourceSelectors name the objects. Each needs a name and takes no labelSelector.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=20
	ClusterResourceSelectors []ResourceSelector `json:"clusterResourceSelectors"`
}

// ResourceOverrideSpec says which objects of a namespace change, and how.
type ResourceOverrideSpec struct {
	OverrideSpec `json:",inline"`
	// ResourceSelectors name the objects.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=20
	ResourceSelectors []NamedResource `json:"resourceSelectors"`
}

// NamedResource names one object in the override's namespace.
type NamedResource struct {
	// Group is the API group, empty for the core group.
	Group string `json:"group"`
	// Version is the API version that the object is written in.
	Version string `json:"version"`
	// Kind is the kind of object.
	Kind string `json:"kind"`
	// Name is the object's name.
	Name string `json:"name"`
}

// PlacementScope tells the two kinds of placement apart.
//
// +kubebuilder:validation:Enum=Cluster;Namespaced
type PlacementScope string

// The placement scopes. The empty scope means ClusterScoped.
const (
	ClusterScoped   PlacementScope = "Cluster"
	NamespaceScoped PlacementScope = "Namespaced"
)

// PlacementRef names a placement.
type PlacementRef struct {
	// Name is the placement's name.
	Name string `json:"name"`
	// Scope is Cluster for a ClusterResourcePlacement, or Namespaced for a
	// ResourcePlacement in the override's namespace.
	// +kubebuilder:default=Cluster
	Scope PlacementScope `json:"scope,omitempty"`
}

// OverridePolicy holds an override's rules.
type OverridePolicy struct {
	// OverrideRules are applied in order, each to the clusters that it matches.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=20
	OverrideRules []OverrideRule `json:"overrideRules"`
}

// OverrideType says what a rule does to an object.
//
// +kubebuilder:validation:Enum=JSONPatch;Delete
type OverrideType string

// The override types. The empty type means OverrideJSONPatch.
const (
	OverrideJSONPatch OverrideType = "JSONPatch"
	OverrideDelete    OverrideType = "Delete"
)

// OverrideRule is one change for a set of clusters.
type OverrideRule struct {
	// ClusterSelector matches clusters by label. If it is absent, it matches none;
	// with an empty list of terms, it matches all.
	ClusterSelector *ClusterSelector `json:"clusterSelector,omitempty"`
	// OverrideType is JSONPatch to change the object, or Delete to keep it off the clusters.
	// +kubebuilder:default=JSONPatch
	OverrideType OverrideType `json:"overrideType,omitempty"`
	// JSONPatchOverrides are RFC 6902 operations, applied in order.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=20
	JSONPatchOverrides []JSONPatch `json:"jsonPatchOverrides,omitempty"`
}

// PatchOp is an RFC 6902 operation.
//
// +kubebuilder:validation:Enum=add;remove;replace
type PatchOp string

// The patch operations.
const (
	PatchAdd     PatchOp = "add"
	PatchRemove  PatchOp = "remove"
	PatchReplace PatchOp = "replace"
)

// JSONPatch changes one field.
type JSONPatch struct {
	// Op is add, remove or replace.
	Op PatchOp `json:"op"`
	// Path is a JSON pointer. It cannot reach the object's type, its status, or
	// metadata other than labels and annotations.
	Path string `json:"path"`
	// Value is any JSON. In its text, ${MEMBER-CLUSTER-NAME} becomes the cluster's
	// name and ${MEMBER-CLUSTER-LABEL-KEY-region} the value of its label "region".
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Value json.RawMessage `json:"value,omitempty"`
}
