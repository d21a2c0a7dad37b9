package placement

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The labels of an approval request.
const (
	LabelTargetRun      = "kubernetes-fleet.io/targetUpdateRun"
	LabelTargetStage    = "kubernetes-fleet.io/targetUpdatingStage"
	LabelTaskType       = "kubernetes-fleet.io/taskType"
	LabelLatestApproval = "kubernetes-fleet.io/isLatestUpdateRunApproval"
)

// ConditionApproved is the condition by which a user approves a request.
const ConditionApproved = "Approved"

// ClusterApprovalRequest is made by a ClusterStagedUpdateRun that waits for a user.
//
// +kubebuilder:resource:scope=Cluster,shortName=careq,categories={fleet,fleet-placement}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Update-Run",type=string,JSONPath=`.spec.parentStageRollout`
// +kubebuilder:printcolumn:name="Stage",type=string,JSONPath=`.spec.targetStage`
// +kubebuilder:printcolumn:name="Approved",type=string,JSONPath=`.status.conditions[?(@.type=="Approved")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterApprovalRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the run and the stage.
	Spec ApprovalSpec `json:"spec"`
	// Status is where a user approves.
	Status ApprovalStatus `json:"status,omitempty,omitzero"`
}

// ApprovalRequest is made by a StagedUpdateRun that waits for a user.
//
// +kubebuilder:resource:scope=Namespaced,shortName=areq,categories={fleet,fleet-placement}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Update-Run",type=string,JSONPath=`.spec.parentStageRollout`
// +kubebuilder:printcolumn:name="Stage",type=string,JSONPath=`.spec.targetStage`
// +kubebuilder:printcolumn:name="Approved",type=string,JSONPath=`.status.conditions[?(@.type=="Approved")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ApprovalRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the run and the stage.
	Spec ApprovalSpec `json:"spec"`
	// Status is where a user approves.
	Status ApprovalStatus `json:"status,omitempty,omitzero"`
}

// ApprovalSpec names the stage that waits.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="the spec cannot be changed"
type ApprovalSpec struct {
	// ParentStageRollout is the run's name.
	ParentStageRollout string `json:"parentStageRollout"`
	// TargetStage is the stage's name.
	TargetStage string `json:"targetStage"`
}

// ApprovalStatus is where a user approves.
type ApprovalStatus struct {
	// Conditions are Approved, which a user sets, and ApprovalAccepted, after which it cannot be withdrawn.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
