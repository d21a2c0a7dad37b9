package placement

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The kinds that move a placement off a cluster, and limit that.
const (
	KindEviction         = "ClusterResourcePlacementEviction"
	KindDisruptionBudget = "ClusterResourcePlacementDisruptionBudget"
)

// The condition types of an eviction.
const (
	EvictionValid    = "Valid"
	EvictionExecuted = "Executed"
)

// ClusterResourcePlacementEviction asks once that a placement leave a cluster.
// The cluster may be picked again unless it is tainted.
//
// +kubebuilder:resource:scope=Cluster,shortName=crpe,categories={fleet,fleet-placement}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Valid",type=string,JSONPath=`.status.conditions[?(@.type=="Valid")].status`
// +kubebuilder:printcolumn:name="Executed",type=string,JSONPath=`.status.conditions[?(@.type=="Executed")].status`
type ClusterResourcePlacementEviction struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the placement and the cluster.
	Spec EvictionSpec `json:"spec"`
	// Status holds the verdict, which is final.
	Status EvictionStatus `json:"status,omitempty,omitzero"`
}

// EvictionSpec names a placement and the cluster that it should leave.
type EvictionSpec struct {
	// PlacementName is a ClusterResourcePlacement, or NAMESPACE/NAME for a
	// ResourcePlacement. It must not be PickFixed.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="placementName cannot be changed"
	PlacementName string `json:"placementName"`
	// ClusterName is the cluster to leave.
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="clusterName cannot be changed"
	ClusterName string `json:"clusterName"`
}

// EvictionStatus is the verdict on an eviction.
type EvictionStatus struct {
	// Conditions are Valid and, for a valid eviction, Executed.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ClusterResourcePlacementDisruptionBudget limits evictions of the
// ClusterResourcePlacement that has the same name.
//
// +kubebuilder:resource:scope=Cluster,shortName=crpdb,categories={fleet,fleet-placement}
type ClusterResourcePlacementDisruptionBudget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the limit.
	Spec DisruptionBudgetSpec `json:"spec"`
}

// DisruptionBudgetSpec limits evictions. A percentage is of numberOfClusters,
// rounded up. With neither field, no eviction is allowed.
//
// +kubebuilder:validation:XValidation:rule="!has(self.maxUnavailable) || !has(self.minAvailable)",message="set maxUnavailable or minAvailable, not both"
type DisruptionBudgetSpec struct {
	// MaxUnavailable is how many clusters may be unavailable after an eviction. It is for PickN.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([0-9]{1,2}|100)%$`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// MinAvailable is how many clusters must be available after an eviction. For PickAll it is an integer.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([0-9]{1,2}|100)%$`
	MinAvailable *intstr.IntOrString `json:"minAvailable,omitempty"`
}
