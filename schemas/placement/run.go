package placement

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DeleteStage is the name of the stage that ends every run, and withdraws from
// the clusters that are no longer scheduled.
const DeleteStage = "kubernetes-fleet.io/deleteStage"

// ClusterStagedUpdateRun takes one revision of a ClusterResourcePlacement through the stages of a strategy.
//
// +kubebuilder:resource:scope=Cluster,shortName=csur,categories={fleet,fleet-placement}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Placement",type=string,JSONPath=`.spec.placementName`
// +kubebuilder:printcolumn:name="Resource-Snapshot-Index",type=string,JSONPath=`.spec.resourceSnapshotIndex`
// +kubebuilder:printcolumn:name="Policy-Snapshot-Index",type=string,JSONPath=`.status.policySnapshotIndexUsed`
// +kubebuilder:printcolumn:name="Initialized",type=string,JSONPath=`.status.conditions[?(@.type=="Initialized")].status`
// +kubebuilder:printcolumn:name="Progressing",type=string,JSONPath=`.status.conditions[?(@.type=="Progressing")].status`
// +kubebuilder:printcolumn:name="Succeeded",type=string,JSONPath=`.status.conditions[?(@.type=="Succeeded")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Strategy",type=string,priority=1,JSONPath=`.spec.stagedRolloutStrategyName`
type ClusterStagedUpdateRun struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the placement, the strategy and the revision.
	Spec RunSpec `json:"spec"`
	// Status says how far the run has come.
	Status RunStatus `json:"status,omitempty,omitzero"`
}

// StagedUpdateRun takes one revision of a ResourcePlacement through the stages of a strategy.
//
// +kubebuilder:resource:scope=Namespaced,shortName=sur,categories={fleet,fleet-placement}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Placement",type=string,JSONPath=`.spec.placementName`
// +kubebuilder:printcolumn:name="Resource-Snapshot-Index",type=string,JSONPath=`.spec.resourceSnapshotIndex`
// +kubebuilder:printcolumn:name="Policy-Snapshot-Index",type=string,JSONPath=`.status.policySnapshotIndexUsed`
// +kubebuilder:printcolumn:name="Initialized",type=string,JSONPath=`.status.conditions[?(@.type=="Initialized")].status`
// +kubebuilder:printcolumn:name="Progressing",type=string,JSONPath=`.status.conditions[?(@.type=="Progressing")].status`
// +kubebuilder:printcolumn:name="Succeeded",type=string,JSONPath=`.status.conditions[?(@.type=="Succeeded")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Strategy",type=string,priority=1,JSONPath=`.spec.stagedRolloutStrategyName`
type StagedUpdateRun struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the placement, the strategy and the revision.
	Spec RunSpec `json:"spec"`
	// Status says how far the run has come.
	Status RunStatus `json:"status,omitempty,omitzero"`
}

// RunState is what the user wants of a run.
//
// +kubebuilder:validation:Enum=Initialize;Run;Stop
type RunState string

// The run states. The empty state means StateInitialize.
const (
	StateInitialize RunState = "Initialize"
	StateRun        RunState = "Run"
	StateStop       RunState = "Stop"
)

// RunSpec names a placement, a strategy and a revision. Only State can change.
type RunSpec struct {
	// PlacementName is a placement of the same scope whose strategy is External.
	// +kubebuilder:validation:MaxLength=255
	PlacementName string `json:"placementName"`
	// StagedRolloutStrategyName is a strategy of the same scope.
	StagedRolloutStrategyName string `json:"stagedRolloutStrategyName"`
	// ResourceSnapshotIndex is a retained revision. Without it the run takes the newest.
	ResourceSnapshotIndex string `json:"resourceSnapshotIndex,omitempty"`
	// State is Initialize to prepare the run, Run to carry it out, or Stop to start no more clusters.
	// +kubebuilder:default=Initialize
	State RunState `json:"state,omitempty"`
}

// RunStatus says how far a run has come.
type RunStatus struct {
	// PolicySnapshotIndexUsed is the placement's policy index that the run follows.
	PolicySnapshotIndexUsed string `json:"policySnapshotIndexUsed,omitempty"`
	// PolicyObservedClusterCount is how many clusters the policy asks for, or -1 for PickAll.
	PolicyObservedClusterCount int `json:"policyObservedClusterCount,omitempty"`
	// ResourceSnapshotIndexUsed is the revision that the run rolls out.
	ResourceSnapshotIndexUsed string `json:"resourceSnapshotIndexUsed,omitempty"`
	// AppliedStrategy is the placement's apply strategy when the run last moved.
	AppliedStrategy *ApplyStrategy `json:"appliedStrategy,omitempty"`
	// StagedUpdateStrategySnapshot is the strategy as the run found it.
	StagedUpdateStrategySnapshot *StagedStrategySpec `json:"stagedUpdateStrategySnapshot,omitempty"`
	// StagesStatus has an entry for each stage.
	StagesStatus []StageStatus `json:"stagesStatus,omitempty"`
	// DeletionStageStatus is the stage that withdraws from clusters that are no longer scheduled.
	DeletionStageStatus *StageStatus `json:"deletionStageStatus,omitempty"`
	// FleetChanges lists the latest clusters that were taken in, moved or dropped.
	FleetChanges []FleetChange `json:"fleetChanges,omitempty"`
	// Conditions are Initialized, Progressing and Succeeded.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// StageStatus says how far one stage has come.
type StageStatus struct {
	// StageName is the stage's name.
	StageName string `json:"stageName"`
	// ClusterCount is how many clusters the stage has.
	ClusterCount int `json:"clusterCount"`
	// Clusters lists up to 100 in the order of their update, keeping those under way.
	Clusters []RunClusterStatus `json:"clusters"`
	// BeforeStageTaskStatus has an entry for each task before the stage.
	BeforeStageTaskStatus []TaskStatus `json:"beforeStageTaskStatus,omitempty"`
	// AfterStageTaskStatus has an entry for each task after the stage.
	AfterStageTaskStatus []TaskStatus `json:"afterStageTaskStatus,omitempty"`
	// MetricGateStatus has the last verdict on each metric gate.
	MetricGateStatus []MetricGateStatus `json:"metricGateStatus,omitempty"`
	// StartTime is when the stage began to update clusters.
	StartTime *metav1.Time `json:"startTime,omitempty"`
	// EndTime is when the stage completed.
	EndTime *metav1.Time `json:"endTime,omitempty"`
	// Conditions are Progressing and Succeeded.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RunClusterStatus says how far a run has come on one cluster.
type RunClusterStatus struct {
	// ClusterName is the cluster's name.
	ClusterName string `json:"clusterName"`
	// ClusterResourceOverrideSnapshots names the versions of cluster-scoped overrides that it gets.
	ClusterResourceOverrideSnapshots []string `json:"clusterResourceOverrideSnapshots,omitempty"`
	// ResourceOverrideSnapshots names the versions of namespaced overrides that it gets.
	ResourceOverrideSnapshots []NamespacedName `json:"resourceOverrideSnapshots,omitempty"`
	// Conditions are Started and Succeeded.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// TaskStatus says how far a stage's task has come.
type TaskStatus struct {
	// Type is the task's type.
	Type TaskType `json:"type"`
	// ApprovalRequestName is the request that an Approval makes.
	ApprovalRequestName string `json:"approvalRequestName,omitempty"`
	// Conditions are ApprovalRequestCreated and ApprovalRequestApproved, or WaitTimeElapsed.
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// MetricGateStatus is the last verdict on a metric gate.
type MetricGateStatus struct {
	// Name is the gate's name.
	Name string `json:"name"`
	// Verdict is Passed, Breached, or Unknown for no data or an error.
	Verdict string `json:"verdict"`
	// Message gives the value or the error.
	Message string `json:"message,omitempty"`
	// Since is when the verdict was first given.
	Since metav1.Time `json:"since"`
}

// FleetChange records that a run followed a change in the fleet.
type FleetChange struct {
	// ClusterName is the cluster's name.
	ClusterName string `json:"clusterName"`
	// Change is TakenIn, Moved, Dropped, or LeftOut for a cluster that no stage takes.
	Change string `json:"change"`
	// StageName is the stage that the cluster is in afterwards.
	StageName string `json:"stageName,omitempty"`
	// Time is when the run noted it.
	Time metav1.Time `json:"time"`
}
