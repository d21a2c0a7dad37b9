package pennant

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// UpgradeType is the part of a cluster that a Rollout upgrades.
//
// +kubebuilder:validation:Enum=ControlPlane;Nodes;Agent
type UpgradeType string

// The parts of a cluster.
const (
	ControlPlane UpgradeType = "ControlPlane"
	Nodes        UpgradeType = "Nodes"
	Agent        UpgradeType = "Agent"
)

// Word spells the type for names and command lines. It is empty for an unknown type.
func (t UpgradeType) Word() string {
	return map[UpgradeType]string{ControlPlane: "control-plane", Nodes: "nodes", Agent: "agent"}[t]
}

// UpgradeState is how a Rollout, one of its stages or one of its clusters stands.
type UpgradeState string

// The states. A stage is Pending, Running, Soaking, ForcedSoaking or Completed.
// A cluster is Pending, Ineligible, Running, Succeeded or Failed. A Rollout is
// Pending, Running, Paused, Completed or Cancelled.
const (
	Pending       UpgradeState = "PENDING"
	Running       UpgradeState = "RUNNING"
	Soaking       UpgradeState = "SOAKING"
	ForcedSoaking UpgradeState = "FORCED_SOAKING"
	Completed     UpgradeState = "COMPLETED"
	Ineligible    UpgradeState = "INELIGIBLE"
	Succeeded     UpgradeState = "SUCCEEDED"
	Failed        UpgradeState = "FAILED"
	Paused        UpgradeState = "PAUSED"
	Cancelled     UpgradeState = "CANCELLED"
)

// Rollout takes one version of one part of the clusters through a sequence. The
// hub makes one when a ReleaseChannel moves, and a user can make one too.
//
// +kubebuilder:resource:scope=Cluster,shortName=upgrade,categories={fleet}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Sequence",type=string,JSONPath=`.spec.sequence`
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name="Stage",type=integer,JSONPath=`.status.stage`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Rollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the version and holds the controls.
	Spec RolloutSpec `json:"spec"`
	// Status is the progress, stage by stage.
	Status RolloutStatus `json:"status,omitempty,omitzero"`
}

// RolloutSpec says what to upgrade to.
//
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.cancelled) || !oldSelf.cancelled || has(self.cancelled) && self.cancelled",message="a cancelled rollout cannot go on: start another"
type RolloutSpec struct {
	// Sequence names the RolloutSequence.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="sequence cannot be changed"
	Sequence string `json:"sequence"`
	// Type is the part to upgrade.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="type cannot be changed"
	Type UpgradeType `json:"type"`
	// Version is the target.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="version cannot be changed"
	Version string `json:"version"`
	// Paused starts nothing new. Running upgrades finish.
	Paused bool `json:"paused,omitempty"`
	// Cancelled ends the rollout for good. Running upgrades finish.
	Cancelled bool `json:"cancelled,omitempty"`
	// CompleteStages holds the numbers, from 1, of stages whose remaining clusters and soak are skipped.
	// +kubebuilder:validation:MaxItems=15
	// +kubebuilder:validation:items:Minimum=1
	// +kubebuilder:validation:items:Maximum=15
	// +listType=set
	CompleteStages []int32 `json:"completeStages,omitempty"`
}

// RolloutCompleted is the condition that turns True when every stage is complete.
const RolloutCompleted = "Completed"

// RolloutStatus is a rollout's progress.
type RolloutStatus struct {
	// State is PENDING, RUNNING, PAUSED, COMPLETED or CANCELLED.
	State UpgradeState `json:"state,omitempty"`
	// Stage is the number of the first stage that is not complete.
	Stage int32 `json:"stage,omitempty"`
	// Message says what the rollout waits for, or how it ended.
	Message string `json:"message,omitempty"`
	// UpdateTime is when it last moved.
	UpdateTime metav1.Time `json:"updateTime,omitempty,omitzero"`
	// Stages are in order.
	// +listType=atomic
	Stages []UpgradeStageStatus `json:"stages,omitempty"`
	// Clusters lists at most 100, troubled ones first. pennant upgrade describe lists all.
	// +listType=atomic
	Clusters []UpgradeClusterStatus `json:"clusters,omitempty"`
	// Conditions holds Completed.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// UpgradeStageStatus is the progress of one stage.
type UpgradeStageStatus struct {
	// Number counts from 1.
	Number int32 `json:"number"`
	// State is PENDING, RUNNING, SOAKING, FORCED_SOAKING, COMPLETED or CANCELLED.
	State UpgradeState `json:"state"`
	// StartTime is when it began to run.
	StartTime metav1.Time `json:"startTime,omitempty,omitzero"`
	// SoakDuration is the length of its soak.
	SoakDuration Span `json:"soakDuration,omitempty"`
	// SoakStartTime is when the soak began.
	SoakStartTime metav1.Time `json:"soakStartTime,omitempty,omitzero"`
	// SoakEndTime is when a running soak will end.
	SoakEndTime metav1.Time `json:"soakEndTime,omitempty,omitzero"`
	// EndTime is when it was completed.
	EndTime metav1.Time `json:"endTime,omitempty,omitzero"`
	// Clusters counts its clusters by state.
	Clusters map[UpgradeState]int32 `json:"clusters,omitempty"`
}

// UpgradeClusterStatus is the progress of one cluster.
type UpgradeClusterStatus struct {
	// Name is the MemberCluster's.
	Name string `json:"name"`
	// Stage is the number of its stage.
	Stage int32 `json:"stage"`
	// State is PENDING, INELIGIBLE, RUNNING, SUCCEEDED or FAILED.
	State UpgradeState `json:"state"`
	// Reason says what it waits for, why it is ineligible, or how it failed.
	Reason string `json:"reason,omitempty"`
	// Operation is the sequence, in the log, of the event that started its latest attempt.
	Operation int64 `json:"operation,omitempty"`
	// Attempts counts those made.
	Attempts int32 `json:"attempts,omitempty"`
	// UpdateTime is when any of this last changed.
	UpdateTime metav1.Time `json:"updateTime,omitempty,omitzero"`
}
