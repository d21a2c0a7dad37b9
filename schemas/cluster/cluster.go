// Package cluster holds the kinds of the API group cluster.kubernetes-fleet.io.
//
// +groupName=cluster.kubernetes-fleet.io
// +versionName=v1beta1
package cluster

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// Group is the API group of MemberCluster.
	Group = "cluster.kubernetes-fleet.io"
	// Version is the version that the Go types describe. It has every field.
	Version = "v1beta1"
	// KindMemberCluster is the kind of MemberCluster.
	KindMemberCluster = "MemberCluster"
	// NameLabel holds a cluster's own name, so that a label selector can name it.
	NameLabel = "kubernetes-fleet.io/member-name"
)

// Condition types of a MemberCluster and of its agent.
const (
	ConditionReadyToJoin = "ReadyToJoin"
	ConditionJoined      = "Joined"
	ConditionHealthy     = "Healthy"
	ConditionProvider    = "ClusterPropertyProviderStarted"
	ConditionProperties  = "ClusterPropertyCollectionSucceeded"
	ConditionNamespaces  = "NamespaceCollectionSucceeded"
)

// MemberAgent is the type of the agent that applies resources.
const MemberAgent = "MemberAgent"

// Properties that every agent reports. A resource property is the prefix, then
// "total-", "allocatable-" or "available-", then the name of the resource.
const (
	PropertyNodeCount      = "kubernetes-fleet.io/node-count"
	ResourcePropertyPrefix = "resources.kubernetes-fleet.io/"
)

// MemberCluster registers one Kubernetes cluster with the fleet.
//
// +kubebuilder:resource:scope=Cluster,shortName=cluster,categories={fleet,fleet-cluster}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Joined",type=string,JSONPath=`.status.conditions[?(@.type=="Joined")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Member-Agent-Last-Seen",type=date,JSONPath=`.status.agentStatus[?(@.type=="MemberAgent")].lastReceivedHeartbeat`
// +kubebuilder:printcolumn:name="Node-Count",type=string,JSONPath=`.status.properties.kubernetes-fleet\.io/node-count.value`
// +kubebuilder:printcolumn:name="Available-CPU",type=string,JSONPath=`.status.resourceUsage.available.cpu`
// +kubebuilder:printcolumn:name="Available-Memory",type=string,JSONPath=`.status.resourceUsage.available.memory`
// +kubebuilder:printcolumn:name="Allocatable-CPU",type=string,priority=1,JSONPath=`.status.resourceUsage.allocatable.cpu`
// +kubebuilder:printcolumn:name="Allocatable-Memory",type=string,priority=1,JSONPath=`.status.resourceUsage.allocatable.memory`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name of a member cluster has at most 63 characters"
type MemberCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is how the fleet treats the cluster.
	Spec MemberClusterSpec `json:"spec"`
	// Status is what the cluster's agent last reported.
	Status MemberClusterStatus `json:"status,omitempty,omitzero"`
}

// MemberClusterSpec is how the fleet treats a cluster.
type MemberClusterSpec struct {
	// Identity is stored for compatibility with KubeFleet and has no effect.
	// An agent proves who it is with the key that it made when it joined.
	Identity rbacv1.Subject `json:"identity"`
	// HeartbeatPeriodSeconds is the longest time between two of the agent's heartbeats.
	// +kubebuilder:default=60
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=600
	HeartbeatPeriodSeconds int32 `json:"heartbeatPeriodSeconds,omitempty"`
	// Taints keep away new placements that do not tolerate them. What is placed stays.
	// +kubebuilder:validation:MaxItems=100
	Taints []Taint `json:"taints,omitempty"`
	// DeleteOptions is stored for compatibility with KubeFleet and has no effect.
	DeleteOptions *DeleteOptions `json:"deleteOptions,omitempty"`
}

// Taint keeps a cluster from being picked by placements that do not tolerate it.
type Taint struct {
	// Key names the taint, in the syntax of a label key.
	Key string `json:"key"`
	// Value qualifies the key, in the syntax of a label value.
	Value string `json:"value,omitempty"`
	// Effect is always NoSchedule.
	// +kubebuilder:validation:Enum=NoSchedule
	Effect corev1.TaintEffect `json:"effect"`
}

// DeleteOptions holds KubeFleet's settings for deleting a member cluster.
type DeleteOptions struct {
	// ValidationMode has no effect.
	// +kubebuilder:default=Strict
	// +kubebuilder:validation:Enum=Skip;Strict
	ValidationMode string `json:"validationMode,omitempty"`
}

// MemberClusterStatus is what the hub knows of a cluster.
type MemberClusterStatus struct {
	// Conditions say whether the cluster has joined and is well.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Properties are the values that placements can select and sort by.
	Properties map[string]PropertyValue `json:"properties,omitempty"`
	// ResourceUsage sums the resources of the cluster's nodes.
	ResourceUsage ResourceUsage `json:"resourceUsage,omitempty,omitzero"`
	// Namespaces has a key for each namespace, and no values, if the agent runs with --report-namespaces.
	Namespaces map[string]string `json:"namespaces,omitempty"`
	// AgentStatus has an entry for each agent in the cluster.
	AgentStatus []AgentStatus `json:"agentStatus,omitempty"`
}

// PropertyValue is one observation of a cluster property.
type PropertyValue struct {
	// Value is compared as a Kubernetes quantity.
	Value string `json:"value"`
	// ObservationTime is when the value was recorded.
	ObservationTime metav1.Time `json:"observationTime"`
}

// ResourceUsage sums the resources of a cluster's nodes.
type ResourceUsage struct {
	// Capacity is all that the nodes have.
	Capacity corev1.ResourceList `json:"capacity,omitempty"`
	// Allocatable is the part that pods may use.
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// Available is the allocatable part that no pod has requested.
	Available corev1.ResourceList `json:"available,omitempty"`
	// ObservationTime is when the sums were recorded.
	ObservationTime metav1.Time `json:"observationTime,omitempty,omitzero"`
}

// AgentStatus describes one agent in a cluster.
type AgentStatus struct {
	// Type is MemberAgent.
	Type string `json:"type"`
	// Conditions say whether the agent has joined and can reach its API server.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// LastReceivedHeartbeat is when the hub last heard from the agent.
	LastReceivedHeartbeat metav1.Time `json:"lastReceivedHeartbeat,omitempty,omitzero"`
}

// Cordon is the taint of a cordoned cluster. KubeFleet's kubectl plugin uses the same.
var Cordon = Taint{Key: "cordon-key", Value: "cordon-value", Effect: corev1.TaintEffectNoSchedule}
