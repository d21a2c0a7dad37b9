// Package placement holds the kinds of the API group placement.kubernetes-fleet.io.
// A cluster-scoped kind and its namespaced twin share their spec and status types.
//
// +groupName=placement.kubernetes-fleet.io
// +versionName=v1beta1
package placement

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// Group is the API group of the kinds in this package.
	Group = "placement.kubernetes-fleet.io"
	// Version is the version that the Go types describe. It has every field.
	Version = "v1beta1"
)

// The kinds of placement.
const (
	KindClusterResourcePlacement = "ClusterResourcePlacement"
	KindResourcePlacement        = "ResourcePlacement"
)

// ClusterResourcePlacement places cluster-scoped objects, and namespaces with
// what is in them, on member clusters.
//
// +kubebuilder:resource:scope=Cluster,shortName=crp,categories={fleet,fleet-placement}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Gen",type=string,JSONPath=`.metadata.generation`
// +kubebuilder:printcolumn:name="Type",type=string,priority=1,JSONPath=`.spec.policy.placementType`
// +kubebuilder:printcolumn:name="Scheduled",type=string,JSONPath=`.status.conditions[?(@.type=="ClusterResourcePlacementScheduled")].status`
// +kubebuilder:printcolumn:name="Scheduled-Gen",type=string,JSONPath=`.status.conditions[?(@.type=="ClusterResourcePlacementScheduled")].observedGeneration`
// +kubebuilder:printcolumn:name="Work-Synchronized",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="ClusterResourcePlacementWorkSynchronized")].status`
// +kubebuilder:printcolumn:name="Work-Synchronized-Gen",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="ClusterResourcePlacementWorkSynchronized")].observedGeneration`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="ClusterResourcePlacementAvailable")].status`
// +kubebuilder:printcolumn:name="Available-Gen",type=string,JSONPath=`.status.conditions[?(@.type=="ClusterResourcePlacementAvailable")].observedGeneration`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterResourcePlacement struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what is placed, where and how.
	// +kubebuilder:validation:XValidation:rule="self.statusReportingScope == oldSelf.statusReportingScope",message="statusReportingScope cannot be changed"
	// +kubebuilder:validation:XValidation:rule="self.statusReportingScope != 'NamespaceAccessible' || self.resourceSelectors.exists_one(s, s.kind == 'Namespace')",message="NamespaceAccessible needs exactly one Namespace selector"
	Spec PlacementSpec `json:"spec"`
	// Status says how far the placement has come.
	Status PlacementStatus `json:"status,omitempty,omitzero"`
}

// ResourcePlacement places objects of its own namespace on member clusters.
// It does not create the namespace there.
//
// +kubebuilder:resource:scope=Namespaced,shortName=rp,categories={fleet,fleet-placement}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Gen",type=string,JSONPath=`.metadata.generation`
// +kubebuilder:printcolumn:name="Type",type=string,priority=1,JSONPath=`.spec.policy.placementType`
// +kubebuilder:printcolumn:name="Scheduled",type=string,JSONPath=`.status.conditions[?(@.type=="ResourcePlacementScheduled")].status`
// +kubebuilder:printcolumn:name="Scheduled-Gen",type=string,JSONPath=`.status.conditions[?(@.type=="ResourcePlacementScheduled")].observedGeneration`
// +kubebuilder:printcolumn:name="Work-Synchronized",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="ResourcePlacementWorkSynchronized")].status`
// +kubebuilder:printcolumn:name="Work-Synchronized-Gen",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="ResourcePlacementWorkSynchronized")].observedGeneration`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.conditions[?(@.type=="ResourcePlacementAvailable")].status`
// +kubebuilder:printcolumn:name="Available-Gen",type=string,JSONPath=`.status.conditions[?(@.type=="ResourcePlacementAvailable")].observedGeneration`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ResourcePlacement struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what is placed, where and how.
	Spec PlacementSpec `json:"spec"`
	// Status says how far the placement has come.
	Status PlacementStatus `json:"status,omitempty,omitzero"`
}

// PlacementSpec says what is placed, where and how.
//
// +kubebuilder:validation:XValidation:rule="has(self.policy) || !has(oldSelf.policy)",message="policy cannot be removed once it is set"
type PlacementSpec struct {
	// ResourceSelectors choose the objects. An object is placed if any of them matches.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	ResourceSelectors []ResourceSelector `json:"resourceSelectors"`
	// Dependencies adds what the selected workloads need. It needs feature level 2.
	Dependencies *Dependencies `json:"dependencies,omitempty"`
	// Policy chooses the clusters. Without one, all are picked.
	Policy *Policy `json:"policy,omitempty"`
	// Strategy says how changes reach the clusters.
	Strategy Strategy `json:"strategy,omitempty,omitzero"`
	// RevisionHistoryLimit is how many revisions are kept to return to, the newest included.
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
	// StatusReportingScope, when NamespaceAccessible, also shows the status of a
	// ClusterResourcePlacement inside the namespace that it selects.
	// +kubebuilder:default=ClusterScopeOnly
	StatusReportingScope StatusReportingScope `json:"statusReportingScope,omitempty"`
}

// HistoryLimit returns RevisionHistoryLimit or its default.
func (s *PlacementSpec) HistoryLimit() int {
	if s.RevisionHistoryLimit == nil {
		return 10
	}
	return int(*s.RevisionHistoryLimit)
}

// ResourceSelector matches objects of one kind: by name, by label, or all of them.
type ResourceSelector struct {
	// Group is the API group, empty for the core group.
	Group string `json:"group"`
	// Version is the API version.
	Version string `json:"version"`
	// Kind is the kind of object.
	Kind string `json:"kind"`
	// Name matches one object. It excludes labelSelector.
	Name string `json:"name,omitempty"`
	// LabelSelector matches objects by label. It excludes name.
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
	// SelectionScope says what comes along with a Namespace: all that is in it,
	// nothing, or what the placement's other selectors match in it.
	// +kubebuilder:default=NamespaceWithResources
	SelectionScope SelectionScope `json:"selectionScope,omitempty"`
}

// IsNamespace reports whether the selector matches Namespace objects.
func (s ResourceSelector) IsNamespace() bool { return s.Group == "" && s.Kind == "Namespace" }

// SelectionScope says what comes along with a selected Namespace.
//
// +kubebuilder:validation:Enum=NamespaceWithResources;NamespaceOnly;NamespaceWithResourceSelectors
type SelectionScope string

// The selection scopes. The empty scope means NamespaceWithResources.
const (
	NamespaceWithResources         SelectionScope = "NamespaceWithResources"
	NamespaceOnly                  SelectionScope = "NamespaceOnly"
	NamespaceWithResourceSelectors SelectionScope = "NamespaceWithResourceSelectors"
)

// StatusReportingScope says where a placement's status can be read.
//
// +kubebuilder:validation:Enum=ClusterScopeOnly;NamespaceAccessible
type StatusReportingScope string

// The status reporting scopes.
const (
	ClusterScopeOnly    StatusReportingScope = "ClusterScopeOnly"
	NamespaceAccessible StatusReportingScope = "NamespaceAccessible"
)
