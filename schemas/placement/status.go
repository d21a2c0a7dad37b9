package placement

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The steps of a placement, in order. Each is the type of a cluster's condition.
// The type of the placement's own condition is its kind followed by the step.
const (
	StepScheduled        = "Scheduled"
	StepRolloutStarted   = "RolloutStarted"
	StepOverridden       = "Overridden"
	StepWorkSynchronized = "WorkSynchronized"
	StepApplied          = "Applied"
	StepAvailable        = "Available"
	// StepDiffReported replaces Applied and Available under ReportDiff.
	StepDiffReported = "DiffReported"
)

// PlacementStatus says how far a placement has come.
type PlacementStatus struct {
	// SelectedResources lists the selected objects. An envelope is listed, its contents are not.
	SelectedResources []ResourceIdentifier `json:"selectedResources,omitempty"`
	// ObservedResourceIndex is the index of the revision that the status is about.
	ObservedResourceIndex string `json:"observedResourceIndex,omitempty"`
	// PlacementStatuses describes a bounded number of clusters, troubled ones first.
	PlacementStatuses []ClusterStatus `json:"placementStatuses,omitempty"`
	// ClusterTotals counts all the clusters, listed or not. KubeFleet does not have this field.
	ClusterTotals *ClusterTotals `json:"clusterTotals,omitempty"`
	// Conditions sum up each step over all the clusters.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ClusterTotals counts a placement's clusters.
type ClusterTotals struct {
	// Selected counts the clusters that the scheduler picked.
	Selected int `json:"selected"`
	// Available counts those where the newest revision is available.
	Available int `json:"available"`
	// Progressing counts those that wait for it or are applying it.
	Progressing int `json:"progressing"`
	// RolledBack counts those that are available on an earlier revision, after a rollback.
	RolledBack int `json:"rolledBack,omitempty"`
	// Differing counts those where a ReportDiff placement has found differences.
	Differing int `json:"differing,omitempty"`
	// Failed counts those where it failed.
	Failed int `json:"failed"`
	// Stale counts those that are silent, so that their state is unknown.
	Stale int `json:"stale"`
	// Listed counts those that placementStatuses describes.
	Listed int `json:"listed"`
}

// ClusterStatus says how far a placement has come on one cluster.
type ClusterStatus struct {
	// ClusterName is empty in an entry for a place that no cluster could fill.
	ClusterName string `json:"clusterName,omitempty"`
	// ObservedResourceIndex is the index of the revision that the entry is about.
	ObservedResourceIndex string `json:"observedResourceIndex,omitempty"`
	// ApplicableResourceOverrides names the snapshots of the ResourceOverrides that apply.
	ApplicableResourceOverrides []NamespacedName `json:"applicableResourceOverrides,omitempty"`
	// ApplicableClusterResourceOverrides names the snapshots of the ClusterResourceOverrides that apply.
	ApplicableClusterResourceOverrides []string `json:"applicableClusterResourceOverrides,omitempty"`
	// FailedPlacements lists objects that are not applied or not available.
	// +kubebuilder:validation:MaxItems=100
	FailedPlacements []FailedPlacement `json:"failedPlacements,omitempty"`
	// DriftedPlacements lists objects that were changed on the cluster.
	// +kubebuilder:validation:MaxItems=100
	DriftedPlacements []DriftedPlacement `json:"driftedPlacements,omitempty"`
	// DiffedPlacements lists objects that differ and that the placement has not taken over.
	// +kubebuilder:validation:MaxItems=100
	DiffedPlacements []DiffedPlacement `json:"diffedPlacements,omitempty"`
	// Conditions has one condition for each step reached.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// NamespacedName names an object in a namespace.
type NamespacedName struct {
	// Name is the object's name.
	Name string `json:"name"`
	// Namespace is the object's namespace.
	Namespace string `json:"namespace"`
}

// ResourceIdentifier names a placed object.
type ResourceIdentifier struct {
	// Group is the API group, empty for the core group.
	Group string `json:"group,omitempty"`
	// Version is the API version.
	Version string `json:"version"`
	// Kind is the kind of object.
	Kind string `json:"kind"`
	// Name is the object's name.
	Name string `json:"name"`
	// Namespace is empty for a cluster-scoped object.
	Namespace string `json:"namespace,omitempty"`
	// Envelope is the envelope that holds the object, if one does.
	Envelope *EnvelopeIdentifier `json:"envelope,omitempty"`
}

// EnvelopeIdentifier names an envelope.
type EnvelopeIdentifier struct {
	// Name is the envelope's name.
	Name string `json:"name"`
	// Namespace is empty for a ClusterResourceEnvelope.
	Namespace string `json:"namespace,omitempty"`
	// Type is the envelope's kind.
	// +kubebuilder:validation:Enum=ClusterResourceEnvelope;ResourceEnvelope
	Type string `json:"type,omitempty"`
}

// FailedPlacement is an object that is not applied or not available on a cluster.
type FailedPlacement struct {
	ResourceIdentifier `json:",inline"`
	// Condition is the object's Applied or Available condition, whichever is False.
	Condition metav1.Condition `json:"condition"`
}

// DriftedPlacement is a placed object that was changed on a cluster.
type DriftedPlacement struct {
	ResourceIdentifier `json:",inline"`
	// ObservationTime is when the drift was last seen to change.
	ObservationTime metav1.Time `json:"observationTime"`
	// TargetClusterObservedGeneration is the object's generation on the cluster.
	TargetClusterObservedGeneration int64 `json:"targetClusterObservedGeneration"`
	// FirstDriftedObservedTime is when the drift began.
	FirstDriftedObservedTime metav1.Time `json:"firstDriftedObservedTime"`
	// ObservedDrifts lists the fields that differ.
	ObservedDrifts []PatchDetail `json:"observedDrifts,omitempty"`
}

// DiffedPlacement is an object that differs on a cluster and is not taken over.
type DiffedPlacement struct {
	ResourceIdentifier `json:",inline"`
	// ObservationTime is when the difference was last seen to change.
	ObservationTime metav1.Time `json:"observationTime"`
	// TargetClusterObservedGeneration is the object's generation on the cluster, if it exists there.
	TargetClusterObservedGeneration *int64 `json:"targetClusterObservedGeneration,omitempty"`
	// FirstDiffedObservedTime is when the difference was first seen.
	FirstDiffedObservedTime metav1.Time `json:"firstDiffedObservedTime"`
	// ObservedDiffs lists the fields that differ.
	ObservedDiffs []PatchDetail `json:"observedDiffs,omitempty"`
}

// PatchDetail is one field that differs between the hub and a cluster.
type PatchDetail struct {
	// Path is a JSON pointer to the field.
	Path string `json:"path"`
	// ValueInMember is absent if the cluster's object lacks the field.
	ValueInMember string `json:"valueInMember,omitempty"`
	// ValueInHub is absent if the hub's object lacks the field.
	ValueInHub string `json:"valueInHub,omitempty"`
}
