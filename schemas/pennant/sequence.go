package pennant

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The kinds that upgrade clusters.
const (
	KindRolloutSequence = "RolloutSequence"
	KindReleaseChannel  = "ReleaseChannel"
	KindRollout         = "Rollout"
)

// The labels of a MemberCluster that upgrades read.
const (
	// FleetLabel names the cluster's fleet. Without it, a cluster is never upgraded.
	FleetLabel = "pennant.dev/fleet"
	// ChannelLabel names the ReleaseChannel that the cluster follows.
	ChannelLabel = "pennant.dev/release-channel"
	// UpgradedByLabel names the member whose agent upgrades the cluster's
	// Kubernetes, such as its Cluster API management cluster.
	UpgradedByLabel = "pennant.dev/upgraded-by"
)

// Span is a length of time, such as 604800s, 36h or 7d.
//
// +kubebuilder:validation:MinLength=2
// +kubebuilder:validation:MaxLength=32
type Span string

// RolloutSequence orders the clusters of some fleets into stages, through which
// each new version moves.
//
// +kubebuilder:resource:scope=Cluster,shortName=seq,categories={fleet}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Clusters",type=integer,JSONPath=`.status.clusters`
// +kubebuilder:printcolumn:name="Channel",type=string,JSONPath=`.status.channel`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type RolloutSequence struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the stages.
	Spec SequenceSpec `json:"spec"`
	// Status says which version the sequence follows.
	Status SequenceStatus `json:"status,omitempty,omitzero"`
}

// SequenceSpec is the order in which clusters are upgraded.
type SequenceSpec struct {
	// DisplayName is shown beside the name.
	// +kubebuilder:validation:MaxLength=128
	DisplayName string `json:"displayName,omitempty"`
	// Stages run in order. Changing which clusters they select cancels the active rollouts.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=15
	// +listType=atomic
	Stages []SequenceStage `json:"stages"`
	// ForceSoakAfter is how long a stage runs before its soak begins anyway. It is 30d if absent.
	ForceSoakAfter Span `json:"forceSoakAfter,omitempty"`
	// UpgradeTimeout is how long a cluster has to report the version. It is 12h if absent.
	UpgradeTimeout Span `json:"upgradeTimeout,omitempty"`
	// RetryAfter is the pause after a cluster's first failure. It is 10m if absent,
	// and doubles with each failure, up to 32 times as long.
	RetryAfter Span `json:"retryAfter,omitempty"`
}

// SequenceStage selects clusters. One that several stages select belongs to the earliest.
type SequenceStage struct {
	// Fleets are values of the label pennant.dev/fleet. A fleet belongs to one sequence.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	Fleets []string `json:"fleets"`
	// LabelSelector is CEL over resource.labels, or a plain selector such as
	// ring=early. Each fleet needs a stage without one.
	// +kubebuilder:validation:MaxLength=2048
	LabelSelector string `json:"labelSelector,omitempty"`
	// SoakDuration is the wait after the stage's clusters are done: at most 30 days, and 90 over the sequence.
	SoakDuration Span `json:"soakDuration,omitempty"`
	// MaxConcurrency is how many of the stage's clusters may be upgrading or failed at once. It is all if absent.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([1-9][0-9]?|100)%$`
	MaxConcurrency *intstr.IntOrString `json:"maxConcurrency,omitempty"`
	// MetricGates must pass before the stage completes, also after a forced soak.
	// +kubebuilder:validation:MaxItems=10
	// +listType=map
	// +listMapKey=name
	MetricGates []MetricGate `json:"metricGates,omitempty"`
}

// SequenceReady is False while a sequence cannot follow its clusters' channels.
const SequenceReady = "Ready"

// SequenceStatus is what a sequence has and follows.
type SequenceStatus struct {
	// Clusters counts the members of its fleets.
	Clusters int32 `json:"clusters"`
	// Channel is the most conservative among them: the one with the lowest version.
	Channel string `json:"channel,omitempty"`
	// Version is that channel's Kubernetes version.
	Version string `json:"version,omitempty"`
	// ActiveRollouts names the Rollouts that have not ended.
	// +listType=atomic
	ActiveRollouts []string `json:"activeRollouts,omitempty"`
	// Conditions holds Ready.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// ReleaseChannel holds the versions that its clusters should run. Raising one starts rollouts.
//
// +kubebuilder:resource:scope=Cluster,shortName=channel,categories={fleet}
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="Agent",type=string,JSONPath=`.spec.agentVersion`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ReleaseChannel struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the versions.
	Spec ChannelSpec `json:"spec"`
}

// ChannelSpec is a channel's current versions. Neither can be lowered.
type ChannelSpec struct {
	// Version is of Kubernetes, such as 1.34.3, v1.33.4+k3s1 or 1.33.5-gke.1201000.
	// +kubebuilder:validation:MaxLength=64
	Version string `json:"version,omitempty"`
	// AgentVersion is of pennant-agent, such as v0.2.0.
	// +kubebuilder:validation:MaxLength=64
	AgentVersion string `json:"agentVersion,omitempty"`
}
