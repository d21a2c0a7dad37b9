package placement

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The read-only kinds. The hub stores none of them and computes each on request.
const (
	KindClusterResourceBinding          = "ClusterResourceBinding"
	KindResourceBinding                 = "ResourceBinding"
	KindClusterResourceSnapshot         = "ClusterResourceSnapshot"
	KindResourceSnapshot                = "ResourceSnapshot"
	KindClusterSchedulingPolicySnapshot = "ClusterSchedulingPolicySnapshot"
	KindSchedulingPolicySnapshot        = "SchedulingPolicySnapshot"
	KindClusterResourceOverrideSnapshot = "ClusterResourceOverrideSnapshot"
	KindResourceOverrideSnapshot        = "ResourceOverrideSnapshot"
	KindClusterResourcePlacementStatus  = "ClusterResourcePlacementStatus"
)

// Labels by which bindings and snapshots are found.
const (
	LabelPlacement      = "kubernetes-fleet.io/parent-CRP"
	LabelLatestSnapshot = "kubernetes-fleet.io/is-latest-snapshot"
	LabelResourceIndex  = "kubernetes-fleet.io/resource-index"
	LabelPolicyIndex    = "kubernetes-fleet.io/policy-index"
	LabelOverrideIndex  = "kubernetes-fleet.io/override-index"
	LabelOverride       = "kubernetes-fleet.io/parent-resource-override"
)

// ClusterResourceBinding shows a ClusterResourcePlacement on one cluster. It is read-only.
//
// +kubebuilder:resource:scope=Cluster,shortName=crb,categories={fleet,fleet-placement}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="WorkSynchronized",type=string,JSONPath=`.status.conditions[?(@.type=="WorkSynchronized")].status`
// +kubebuilder:printcolumn:name="ResourcesApplied",type=string,JSONPath=`.status.conditions[?(@.type=="Applied")].status`
// +kubebuilder:printcolumn:name="ResourceAvailable",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterResourceBinding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   BindingSpec   `json:"spec"`
	Status BindingStatus `json:"status,omitempty,omitzero"`
}

// ResourceBinding shows a ResourcePlacement on one cluster. It is read-only.
//
// +kubebuilder:resource:scope=Namespaced,shortName=rb,categories={fleet,fleet-placement}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="WorkSynchronized",type=string,JSONPath=`.status.conditions[?(@.type=="WorkSynchronized")].status`
// +kubebuilder:printcolumn:name="ResourcesApplied",type=string,JSONPath=`.status.conditions[?(@.type=="Applied")].status`
// +kubebuilder:printcolumn:name="ResourceAvailable",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Available")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ResourceBinding struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   BindingSpec   `json:"spec"`
	Status BindingStatus `json:"status,omitempty,omitzero"`
}

// BindingState says where a placement stands with a cluster.
type BindingState string

// The binding states: picked with nothing sent, sent, and awaiting removal.
const (
	BindingScheduled   BindingState = "Scheduled"
	BindingBound       BindingState = "Bound"
	BindingUnscheduled BindingState = "Unscheduled"
)

// BindingSpec says what a cluster should hold of a placement.
type BindingSpec struct {
	// State is Scheduled before anything is sent, then Bound, and Unscheduled while removal is due.
	State BindingState `json:"state"`
	// TargetCluster is the cluster.
	TargetCluster string `json:"targetCluster"`
	// ResourceSnapshotName is the revision that the cluster was sent.
	ResourceSnapshotName string `json:"resourceSnapshotName"`
	// SchedulingPolicySnapshotName is the policy in force.
	SchedulingPolicySnapshotName string `json:"schedulingPolicySnapshotName"`
	// ClusterResourceOverrideSnapshots are the ClusterResourceOverrides that shaped what was sent.
	ClusterResourceOverrideSnapshots []string `json:"clusterResourceOverrideSnapshots,omitempty"`
	// ResourceOverrideSnapshots are the ResourceOverrides that shaped what was sent.
	ResourceOverrideSnapshots []NamespacedName `json:"resourceOverrideSnapshots,omitempty"`
	// ClusterDecision says why the cluster was picked.
	ClusterDecision ClusterDecision `json:"clusterDecision"`
	// ApplyStrategy is the placement's apply strategy.
	ApplyStrategy *ApplyStrategy `json:"applyStrategy,omitempty"`
}

// BindingStatus says how far a placement has come on one cluster.
type BindingStatus struct {
	// FailedPlacements lists objects that are not applied or not available.
	FailedPlacements []FailedPlacement `json:"failedPlacements,omitempty"`
	// DriftedPlacements lists objects that were changed on the cluster.
	DriftedPlacements []DriftedPlacement `json:"driftedPlacements,omitempty"`
	// DiffedPlacements lists objects that differ and that the placement has not taken over.
	DiffedPlacements []DiffedPlacement `json:"diffedPlacements,omitempty"`
	// MirroredStatuses holds the status of each placed object, when the placement mirrors to WorkAPI.
	MirroredStatuses []MirroredStatus `json:"mirroredStatuses,omitempty"`
	// Conditions has one condition for each step reached.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// MirroredStatus is the status that an object has on a cluster.
type MirroredStatus struct {
	ResourceIdentifier `json:",inline"`
	// Status is the object's own status field.
	Status runtime.RawExtension `json:"status"`
}

// ClusterDecision is the scheduler's verdict on one cluster.
type ClusterDecision struct {
	// ClusterName is the cluster.
	ClusterName string `json:"clusterName"`
	// Selected says whether it is picked.
	Selected bool `json:"selected"`
	// ClusterScore is its score when it was picked.
	ClusterScore *ClusterScore `json:"clusterScore,omitempty"`
	// Reason explains the verdict.
	Reason string `json:"reason"`
}

// ClusterScore holds the parts of a cluster's score, which are never added together.
type ClusterScore struct {
	// AffinityScore is the sum over the preferred terms.
	AffinityScore int32 `json:"affinityScore"`
	// TopologySpreadScore is the sum over the spread constraints, and is compared first.
	TopologySpreadScore int32 `json:"priorityScore"`
}

// ClusterResourceSnapshot shows a revision of a ClusterResourcePlacement. It is read-only.
//
// +kubebuilder:resource:scope=Cluster,shortName=crs,categories={fleet,fleet-placement}
type ClusterResourceSnapshot struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ResourceSnapshotSpec `json:"spec"`
}

// ResourceSnapshot shows a revision of a ResourcePlacement. It is read-only.
//
// +kubebuilder:resource:scope=Namespaced,shortName=rs,categories={fleet,fleet-placement}
type ResourceSnapshot struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ResourceSnapshotSpec `json:"spec"`
}

// ResourceSnapshotSpec is the content of a revision.
type ResourceSnapshotSpec struct {
	// SelectedResources holds the manifests before overrides. Secret values appear as references.
	SelectedResources []runtime.RawExtension `json:"selectedResources"`
}

// ClusterSchedulingPolicySnapshot shows the policy of a ClusterResourcePlacement and its outcome. It is read-only.
//
// +kubebuilder:resource:scope=Cluster,shortName=csps,categories={fleet,fleet-placement}
// +kubebuilder:subresource:status
type ClusterSchedulingPolicySnapshot struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PolicySnapshotSpec   `json:"spec"`
	Status PolicySnapshotStatus `json:"status,omitempty,omitzero"`
}

// SchedulingPolicySnapshot shows the policy of a ResourcePlacement and its outcome. It is read-only.
//
// +kubebuilder:resource:scope=Namespaced,shortName=sps,categories={fleet,fleet-placement}
// +kubebuilder:subresource:status
type SchedulingPolicySnapshot struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   PolicySnapshotSpec   `json:"spec"`
	Status PolicySnapshotStatus `json:"status,omitempty,omitzero"`
}

// PolicySnapshotSpec is one version of a placement's policy.
type PolicySnapshotSpec struct {
	// Policy is the policy.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Policy *Policy `json:"policy,omitempty"`
	// PolicyHash identifies the policy, apart from its number of clusters.
	PolicyHash []byte `json:"policyHash"`
}

// PolicySnapshotStatus is what the scheduler made of a policy.
type PolicySnapshotStatus struct {
	// ObservedCRPGeneration is the generation of the placement that was scheduled.
	ObservedCRPGeneration int64 `json:"observedCRPGeneration"`
	// TargetClusters holds up to 1,000 verdicts, of which at most 20 are rejections.
	TargetClusters []ClusterDecision `json:"targetClusters,omitempty"`
	// Conditions holds Scheduled.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ClusterResourceOverrideSnapshot shows one version of a ClusterResourceOverride. It is read-only.
//
// +kubebuilder:resource:scope=Cluster,categories={fleet,fleet-placement}
type ClusterResourceOverrideSnapshot struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec OverrideSnapshotSpec `json:"spec"`
}

// ResourceOverrideSnapshot shows one version of a ResourceOverride. It is read-only.
//
// +kubebuilder:resource:scope=Namespaced,categories={fleet,fleet-placement}
type ResourceOverrideSnapshot struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec OverrideSnapshotSpec `json:"spec"`
}

// OverrideSnapshotSpec is one version of an override.
type OverrideSnapshotSpec struct {
	// OverrideSpec is the override's spec.
	OverrideSpec runtime.RawExtension `json:"overrideSpec"`
	// OverrideHash identifies the spec.
	OverrideHash []byte `json:"overrideHash"`
}

// ClusterResourcePlacementStatus shows the status of a ClusterResourcePlacement
// inside the namespace that it selects. It is read-only.
//
// +kubebuilder:resource:scope=Namespaced,shortName=crps,categories={fleet,fleet-placement}
// +kubebuilder:printcolumn:name="Resource-Index",type=string,JSONPath=`.sourceStatus.observedResourceIndex`
// +kubebuilder:printcolumn:name="Last-Updated",type=string,JSONPath=`.lastUpdatedTime`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterResourcePlacementStatus struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// SourceStatus is the placement's status.
	SourceStatus PlacementStatus `json:"sourceStatus"`
	// LastUpdatedTime is when that status last changed.
	LastUpdatedTime metav1.Time `json:"lastUpdatedTime"`
}
