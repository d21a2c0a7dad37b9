package placement

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Division is a way to divide a workload's replicas over clusters.
//
// +kubebuilder:validation:Enum=Weighted;Capacity;Packed
type Division string

// The divisions.
const (
	Weighted Division = "Weighted"
	Capacity Division = "Capacity"
	Packed   Division = "Packed"
)

// Replicas divides each Deployment, StatefulSet and Job of a placement over the picked clusters.
type Replicas struct {
	// Division is Weighted to follow the weights, Capacity to follow each cluster's
	// room, or Packed to use as few clusters as have the room.
	Division Division `json:"division"`
	// Weights are for Weighted. A cluster takes the largest weight that selects it, and
	// gets nothing if none does. Without weights, all clusters are equal.
	// +kubebuilder:validation:MaxItems=100
	Weights []ClusterWeight `json:"weights,omitempty"`
	// MinPerCluster is how many replicas each cluster gets before the rest are divided.
	// +kubebuilder:validation:Minimum=0
	MinPerCluster int32 `json:"minPerCluster,omitempty"`
	// MoveUnavailable moves replicas that stay unschedulable or unhealthy on one cluster to others.
	MoveUnavailable *MoveUnavailable `json:"moveUnavailable,omitempty"`
}

// ClusterWeight gives some clusters a weight.
type ClusterWeight struct {
	// ClusterSelector matches the labels of the MemberCluster. An empty one matches all.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`
	// Weight is that of each of the clusters.
	// +kubebuilder:validation:Minimum=0
	Weight int32 `json:"weight"`
}

// MoveUnavailable says when unavailable replicas are moved.
type MoveUnavailable struct {
	// AfterSeconds is how long they must have been unavailable. Leave pods the time to start.
	// +kubebuilder:validation:Minimum=1
	AfterSeconds int32 `json:"afterSeconds"`
}

// Rebalance says when a placement is rebalanced for a cluster that has joined or come back.
type Rebalance struct {
	// AfterSeconds is how long the cluster must have been there without a break.
	// +kubebuilder:validation:Minimum=0
	AfterSeconds int32 `json:"afterSeconds"`
}

// Divides reports whether the policy, which may be nil, divides replicas.
func (p *Policy) Divides() bool { return p != nil && p.Replicas != nil }

// CountsRoom reports whether the policy, which may be nil, divides by the room on nodes.
func (p *Policy) CountsRoom() bool { return p.Divides() && p.Replicas.Division != Weighted }

// Rebalances reports whether a rebalance could change anything under the policy, which may be nil.
func (p *Policy) Rebalances() bool { return p.Divides() || p.Type() == PickN }
