package placement

import "k8s.io/apimachinery/pkg/util/intstr"

// StrategyType says what drives a placement's rollouts.
//
// +kubebuilder:validation:Enum=RollingUpdate;External
type StrategyType string

// The strategy types. The empty type means RollingUpdateStrategy.
const (
	RollingUpdateStrategy StrategyType = "RollingUpdate"
	External              StrategyType = "External"
)

// Strategy says how changes reach a placement's clusters.
type Strategy struct {
	// Type is RollingUpdate to roll out every change, or External to leave that
	// to staged update runs. External cannot be changed back.
	// +kubebuilder:default=RollingUpdate
	// +kubebuilder:validation:XValidation:rule="oldSelf != 'External' || self == 'External'",message="an External strategy cannot be changed to another type"
	Type StrategyType `json:"type,omitempty"`
	// RollingUpdate sets the pace of a RollingUpdate strategy.
	RollingUpdate *RollingUpdate `json:"rollingUpdate,omitempty"`
	// ApplyStrategy says how an agent writes objects and treats those that exist.
	ApplyStrategy *ApplyStrategy `json:"applyStrategy,omitempty"`
	// DeleteStrategy says what happens to placed objects when the placement is deleted.
	DeleteStrategy *DeleteStrategy `json:"deleteStrategy,omitempty"`
	// ReportBackStrategy copies the status of placed objects to the hub.
	ReportBackStrategy *ReportBackStrategy `json:"reportBackStrategy,omitempty"`
	// AutoRollback returns clusters to the last good revision when a rollout fails.
	AutoRollback *AutoRollback `json:"autoRollback,omitempty"`
	// AutoRun starts a staged run for each change. It needs the type External.
	AutoRun *AutoRun `json:"autoRun,omitempty"`
	// DependsOn lists placements that must be available on a cluster before this one is released there.
	// +kubebuilder:validation:MaxItems=20
	DependsOn []Dependency `json:"dependsOn,omitempty"`
}

// AutoRollback says when a rollout has failed.
type AutoRollback struct {
	// ProgressDeadlineSeconds is how long an updated cluster may stay unavailable, or a metric gate breached.
	// +kubebuilder:default=600
	// +kubebuilder:validation:Minimum=1
	ProgressDeadlineSeconds *int32 `json:"progressDeadlineSeconds,omitempty"`
	// FailureThreshold rolls back at once when that many updated clusters report
	// a failure. A percentage is of the placement's clusters, rounded up.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([1-9][0-9]*|([1-9][0-9]?|100)%)$`
	FailureThreshold *intstr.IntOrString `json:"failureThreshold,omitempty"`
}

// AutoRun starts a staged run for each change.
type AutoRun struct {
	// StrategyName is a staged update strategy of the placement's own scope.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	StrategyName string `json:"strategyName"`
}

// Dependency names a placement that goes first.
type Dependency struct {
	// Name is the placement's name.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$`
	Name string `json:"name"`
	// Scope is Cluster for a ClusterResourcePlacement, or Namespaced for a
	// ResourcePlacement in the same namespace. The default is this placement's own.
	// +kubebuilder:validation:Enum=Cluster;Namespaced
	Scope string `json:"scope,omitempty"`
}

// The scopes of a Dependency.
const (
	DependencyCluster    = "Cluster"
	DependencyNamespaced = "Namespaced"
)

// RollingUpdate sets the pace of a rollout. A percentage is of the number of
// clusters wanted, rounded up.
type RollingUpdate struct {
	// MaxUnavailable is how many clusters may be unavailable during a rollout.
	// +kubebuilder:default="25%"
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([0-9]+|([0-9]{1,2}|100)%)$`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	// MaxSurge is how many clusters beyond those wanted may hold the objects while the placement moves.
	// +kubebuilder:default="25%"
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^([0-9]+|([0-9]{1,2}|100)%)$`
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`
	// UnavailablePeriodSeconds is how long to wait after applying objects whose health cannot be told.
	// +kubebuilder:default=60
	// +kubebuilder:validation:Minimum=0
	UnavailablePeriodSeconds *int32 `json:"unavailablePeriodSeconds,omitempty"`
	// MinHealthySeconds is how long replaced pods must stay up before their cluster frees the budget. The default is 30.
	// +kubebuilder:validation:Minimum=0
	MinHealthySeconds *int32 `json:"minHealthySeconds,omitempty"`
}

// PropagationPolicy says whether placed objects go with their placement.
//
// +kubebuilder:validation:Enum=Delete;Abandon
type PropagationPolicy string

// The propagation policies. The empty policy means Delete.
const (
	Delete  PropagationPolicy = "Delete"
	Abandon PropagationPolicy = "Abandon"
)

// DeleteStrategy says what happens to placed objects when their placement is deleted.
type DeleteStrategy struct {
	// PropagationPolicy is Delete to remove the objects from members, or Abandon to leave them.
	// +kubebuilder:default=Delete
	PropagationPolicy PropagationPolicy `json:"propagationPolicy,omitempty"`
}

// ReportBackType says whether the status of placed objects is copied to the hub.
//
// +kubebuilder:validation:Enum=Disabled;Mirror
type ReportBackType string

// The report-back types. The empty type means ReportBackDisabled.
const (
	ReportBackDisabled ReportBackType = "Disabled"
	Mirror             ReportBackType = "Mirror"
)

// ReportBackDestination says where a mirrored status is shown.
//
// +kubebuilder:validation:Enum=OriginalResource;WorkAPI
type ReportBackDestination string

// The report-back destinations.
const (
	OriginalResource ReportBackDestination = "OriginalResource"
	WorkAPI          ReportBackDestination = "WorkAPI"
)

// ReportBackStrategy copies the status of placed objects to the hub.
//
// +kubebuilder:validation:XValidation:rule="self.type != 'Mirror' || has(self.destination)",message="Mirror needs a destination"
type ReportBackStrategy struct {
	// Type is Mirror to copy the status, or Disabled.
	// +kubebuilder:default=Disabled
	Type ReportBackType `json:"type,omitempty"`
	// Destination is OriginalResource to show the status on the hub's own object,
	// which needs a placement on one cluster, or WorkAPI to show it on each binding.
	Destination ReportBackDestination `json:"destination,omitempty"`
}
