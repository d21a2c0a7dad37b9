package placement

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pennant-fleet/pennant/schemas/pennant"
)

// The kinds of staged updates. Each has a twin whose name starts with Cluster.
const (
	KindStagedStrategy  = "StagedUpdateStrategy"
	KindStagedRun       = "StagedUpdateRun"
	KindApprovalRequest = "ApprovalRequest"
)

// ScopedKind returns a namespaced kind or, for no namespace, its cluster-scoped twin.
func ScopedKind(kind, namespace string) string {
	if namespace == "" {
		return "Cluster" + kind
	}
	return kind
}

// ClusterStagedUpdateStrategy lists the stages through which a run takes a ClusterResourcePlacement.
//
// +kubebuilder:resource:scope=Cluster,shortName=csus,categories={fleet,fleet-placement}
type ClusterStagedUpdateStrategy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec lists the stages.
	Spec StagedStrategySpec `json:"spec"`
}

// StagedUpdateStrategy lists the stages through which a run takes a ResourcePlacement.
//
// +kubebuilder:resource:scope=Namespaced,shortName=sus,categories={fleet,fleet-placement}
type StagedUpdateStrategy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec lists the stages.
	Spec StagedStrategySpec `json:"spec"`
}

// StagedStrategySpec lists stages. A run keeps the version that it started with.
type StagedStrategySpec struct {
	// Stages run in order.
	// +kubebuilder:validation:MaxItems=31
	Stages []Stage `json:"stages"`
	// AutoRollback ends a failing run and returns its clusters to the last good
	// revision. It takes the place of the placement's own.
	AutoRollback *AutoRollback `json:"autoRollback,omitempty"`
	// UnavailablePeriodSeconds is how long a cluster stays under way after it
	// has applied objects whose health cannot be told.
	// +kubebuilder:validation:Minimum=0
	UnavailablePeriodSeconds int32 `json:"unavailablePeriodSeconds,omitempty"`
	// MinHealthySeconds is how long replaced pods must stay up before their cluster is done. The default is 30.
	// +kubebuilder:validation:Minimum=0
	MinHealthySeconds *int32 `json:"minHealthySeconds,omitempty"`
	// IndependentApproval lets nobody approve or skip a stage who is among the authors of the run's change.
	IndependentApproval bool `json:"independentApproval,omitempty"`
}

// Stage is a group of clusters and the gates around their update.
type Stage struct {
	// Name is unique within the strategy.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]+$`
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// LabelSelector matches clusters. {} matches all, and an absent selector none.
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
	// SortingLabelKey orders the clusters by the integer in that label, then by name.
	SortingLabelKey string `json:"sortingLabelKey,omitempty"`
	// MaxConcurrency is how many clusters are updated at once. A percentage is of
	// the stage's size, rounded down, and at least 1.
	// +kubebuilder:default=1
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([1-9][0-9]?|100)%$`
	MaxConcurrency *intstr.IntOrString `json:"maxConcurrency,omitempty"`
	// BeforeStageTasks may hold an Approval, which the stage needs to start.
	// +kubebuilder:validation:MaxItems=1
	BeforeStageTasks []StageTask `json:"beforeStageTasks,omitempty"`
	// AfterStageTasks start together when the last cluster is done, and all must pass.
	// +kubebuilder:validation:MaxItems=2
	AfterStageTasks []StageTask `json:"afterStageTasks,omitempty"`
	// MetricGates must pass once the last cluster is done, and throughout a TimedWait.
	// +kubebuilder:validation:MaxItems=10
	// +listType=map
	// +listMapKey=name
	MetricGates []pennant.MetricGate `json:"metricGates,omitempty"`
}

// TaskType is a kind of gate.
//
// +kubebuilder:validation:Enum=TimedWait;Approval
type TaskType string

// The task types.
const (
	TimedWait TaskType = "TimedWait"
	Approval  TaskType = "Approval"
)

// StageTask is a gate before or after a stage.
type StageTask struct {
	// Type is Approval to wait for a user, or TimedWait to soak.
	Type TaskType `json:"type"`
	// WaitTime is how long a TimedWait's stage must have been healthy, such as 1h30m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^(0|([0-9]{1,6}(\.[0-9]+)?(s|m|h)){1,2}([0-9]{1,6}(\.[0-9]+)?s)?)$`
	WaitTime *metav1.Duration `json:"waitTime,omitempty"`
}

// FindTask returns the task of a type, or nil.
func FindTask(tasks []StageTask, taskType TaskType) *StageTask {
	for i := range tasks {
		if tasks[i].Type == taskType {
			return &tasks[i]
		}
	}
	return nil
}
