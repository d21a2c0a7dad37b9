package placement

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PlacementType is a way to pick clusters.
//
// +kubebuilder:validation:Enum=PickAll;PickN;PickFixed
type PlacementType string

// The placement types.
const (
	PickAll   PlacementType = "PickAll"
	PickN     PlacementType = "PickN"
	PickFixed PlacementType = "PickFixed"
)

// Policy chooses a placement's clusters.
type Policy struct {
	// PlacementType picks all clusters that fit, the best N, or a fixed list. It cannot be changed.
	// +kubebuilder:default=PickAll
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="placementType cannot be changed"
	PlacementType PlacementType `json:"placementType,omitempty"`
	// ClusterNames lists the clusters of a PickFixed placement.
	// +kubebuilder:validation:MaxItems=100
	ClusterNames []string `json:"clusterNames,omitempty"`
	// NumberOfClusters is how many clusters a PickN placement wants.
	// +kubebuilder:validation:Minimum=0
	NumberOfClusters *int32 `json:"numberOfClusters,omitempty"`
	// Affinity requires or prefers clusters by their labels and properties.
	Affinity *Affinity `json:"affinity,omitempty"`
	// TopologySpreadConstraints balance a PickN placement over groups of clusters.
	// +kubebuilder:validation:MaxItems=100
	TopologySpreadConstraints []TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
	// Tolerations admit tainted clusters. They can be added, but not changed or removed.
	// +kubebuilder:validation:MaxItems=100
	Tolerations []Toleration `json:"tolerations,omitempty"`
	// Failover replaces a lost cluster of a PickN placement, and moves its share of divided
	// replicas. Without it, a lost cluster keeps both. KubeFleet does not have this field.
	Failover *Failover `json:"failover,omitempty"`
	// Replicas divides each workload's replicas over the picked clusters. Without it, every
	// cluster gets the whole count. KubeFleet does not have this field.
	Replicas *Replicas `json:"replicas,omitempty"`
	// Rebalance picks and divides afresh when a cluster joins, or comes back after a
	// failover. KubeFleet does not have this field.
	Rebalance *Rebalance `json:"rebalance,omitempty"`
	// WhenNoLongerMatching says what happens on a cluster whose labels stop matching
	// the required affinity: Stay, the default, or Leave. KubeFleet does not have this field.
	WhenNoLongerMatching WhenNoLongerMatching `json:"whenNoLongerMatching,omitempty"`
}

// WhenNoLongerMatching says whether a placement follows the relabelling of a cluster.
//
// +kubebuilder:validation:Enum=Stay;Leave
type WhenNoLongerMatching string

// The values of WhenNoLongerMatching. The empty value means Stay.
const (
	Stay  WhenNoLongerMatching = "Stay"
	Leave WhenNoLongerMatching = "Leave"
)

// LeavesMismatches reports whether the policy, which may be nil, lets go of clusters that no longer match.
func (p *Policy) LeavesMismatches() bool { return p != nil && p.WhenNoLongerMatching == Leave }

// Type returns the placement type, which is PickAll for a nil or empty policy.
func (p *Policy) Type() PlacementType {
	if p == nil || p.PlacementType == "" {
		return PickAll
	}
	return p.PlacementType
}

// Wanted returns how many clusters the policy asks for. It reports false for
// PickAll, which takes as many as there are.
func (p *Policy) Wanted() (int, bool) {
	switch {
	case p.Type() == PickAll:
		return 0, false
	case p.Type() == PickFixed:
		return len(p.ClusterNames), true
	case p.NumberOfClusters == nil:
		return 0, true
	}
	return int(*p.NumberOfClusters), true
}

// Required returns the terms of which a cluster must match one, if there are any.
func (p *Policy) Required() []ClusterSelectorTerm {
	if required := p.clusterAffinity().RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		return required.ClusterSelectorTerms
	}
	return nil
}

// Preferred returns the terms that score clusters.
func (p *Policy) Preferred() []PreferredClusterSelector {
	return p.clusterAffinity().PreferredDuringSchedulingIgnoredDuringExecution
}

func (p *Policy) clusterAffinity() ClusterAffinity {
	if p == nil || p.Affinity == nil || p.Affinity.ClusterAffinity == nil {
		return ClusterAffinity{}
	}
	return *p.Affinity.ClusterAffinity
}

// Failover says when a lost cluster is replaced.
type Failover struct {
	// AfterSeconds is how long a cluster must have been lost. It is given up only
	// when another cluster can take its place.
	// +kubebuilder:validation:Minimum=0
	AfterSeconds int32 `json:"afterSeconds"`
}

// Affinity holds a policy's affinity rules.
type Affinity struct {
	// ClusterAffinity requires or prefers clusters.
	ClusterAffinity *ClusterAffinity `json:"clusterAffinity,omitempty"`
}

// ClusterAffinity requires or prefers clusters. It counts when a cluster is
// picked; a cluster that stops matching later keeps the placement.
type ClusterAffinity struct {
	// RequiredDuringSchedulingIgnoredDuringExecution is what a cluster must match to be picked.
	RequiredDuringSchedulingIgnoredDuringExecution *ClusterSelector `json:"requiredDuringSchedulingIgnoredDuringExecution,omitempty"`
	// PreferredDuringSchedulingIgnoredDuringExecution scores the clusters of a PickN placement.
	// +kubebuilder:validation:MaxItems=100
	PreferredDuringSchedulingIgnoredDuringExecution []PreferredClusterSelector `json:"preferredDuringSchedulingIgnoredDuringExecution,omitempty"`
}

// ClusterSelector matches clusters.
type ClusterSelector struct {
	// ClusterSelectorTerms are alternatives. An empty list matches every cluster.
	// +kubebuilder:validation:MaxItems=10
	ClusterSelectorTerms []ClusterSelectorTerm `json:"clusterSelectorTerms"`
}

// ClusterSelectorTerm matches the clusters that satisfy all of its parts.
type ClusterSelectorTerm struct {
	// LabelSelector matches the labels of the MemberCluster.
	LabelSelector *metav1.LabelSelector `json:"labelSelector,omitempty"`
	// PropertySelector matches the cluster's properties. Only a required term has one.
	PropertySelector *PropertySelector `json:"propertySelector,omitempty"`
	// PropertySorter scales the weight by a property. Only a preferred term has one.
	PropertySorter *PropertySorter `json:"propertySorter,omitempty"`
}

// PreferredClusterSelector adds to the score of the clusters that it matches.
type PreferredClusterSelector struct {
	// Weight is the most that the term adds. A negative weight avoids clusters.
	// +kubebuilder:validation:Minimum=-100
	// +kubebuilder:validation:Maximum=100
	Weight int32 `json:"weight"`
	// Preference says which clusters get the weight, and how much of it.
	Preference ClusterSelectorTerm `json:"preference"`
}

// PropertySelector matches clusters by their properties.
type PropertySelector struct {
	// MatchExpressions must all hold. A cluster that lacks a property fails its expression.
	// +kubebuilder:validation:MaxItems=100
	MatchExpressions []PropertyRequirement `json:"matchExpressions"`
}

// PropertyOperator compares a property with a quantity.
type PropertyOperator string

// The property operators.
const (
	PropertyGt PropertyOperator = "Gt"
	PropertyGe PropertyOperator = "Ge"
	PropertyLt PropertyOperator = "Lt"
	PropertyLe PropertyOperator = "Le"
	PropertyEq PropertyOperator = "Eq"
	PropertyNe PropertyOperator = "Ne"
)

// Holds reports whether the operator accepts a property that compares with the
// expression's value as cmp says: negative for less, positive for greater.
func (o PropertyOperator) Holds(cmp int) bool {
	switch {
	case cmp < 0:
		return o == PropertyLt || o == PropertyLe || o == PropertyNe
	case cmp > 0:
		return o == PropertyGt || o == PropertyGe || o == PropertyNe
	}
	return o == PropertyEq || o == PropertyLe || o == PropertyGe
}

// PropertyRequirement compares one property with a quantity.
type PropertyRequirement struct {
	// Name is the property, such as kubernetes-fleet.io/node-count.
	Name string `json:"name"`
	// Operator is Gt, Ge, Lt, Le, Eq or Ne.
	Operator PropertyOperator `json:"operator"`
	// Values holds exactly one Kubernetes quantity.
	// +kubebuilder:validation:MaxItems=1
	Values []string `json:"values"`
}

// SortOrder says which end of a property's range is preferred.
type SortOrder string

// The sort orders.
const (
	Ascending  SortOrder = "Ascending"
	Descending SortOrder = "Descending"
)

// PropertySorter gives each cluster a share of a weight, by where its property
// lies between the fleet's least and greatest value.
type PropertySorter struct {
	// Name is the property.
	Name string `json:"name"`
	// SortOrder is Ascending to prefer small values, or Descending to prefer large ones.
	SortOrder SortOrder `json:"sortOrder"`
}

// UnsatisfiableAction says what happens to a cluster that would break a spread constraint.
type UnsatisfiableAction string

// The actions. The empty action means DoNotSchedule.
const (
	DoNotSchedule  UnsatisfiableAction = "DoNotSchedule"
	ScheduleAnyway UnsatisfiableAction = "ScheduleAnyway"
)

// TopologySpreadConstraint balances picks over the values of a cluster label.
type TopologySpreadConstraint struct {
	// MaxSkew is the most by which the picks of two domains may differ.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	MaxSkew *int32 `json:"maxSkew,omitempty"`
	// TopologyKey is the label. Clusters with the same value form a domain.
	TopologyKey string `json:"topologyKey"`
	// WhenUnsatisfiable is DoNotSchedule to leave the placement short rather than
	// pass maxSkew, or ScheduleAnyway to pass it as a last resort.
	// +kubebuilder:default=DoNotSchedule
	WhenUnsatisfiable UnsatisfiableAction `json:"whenUnsatisfiable,omitempty"`
}

// Toleration admits clusters that have a matching taint.
type Toleration struct {
	// Key is the taint's key. An empty key matches all, and needs the operator Exists.
	Key string `json:"key,omitempty"`
	// Operator is Equal to match the value too, or Exists to match any value.
	// +kubebuilder:default=Equal
	// +kubebuilder:validation:Enum=Equal;Exists
	Operator corev1.TolerationOperator `json:"operator,omitempty"`
	// Value is the taint's value, for the operator Equal.
	Value string `json:"value,omitempty"`
	// Effect is the taint's effect. An empty effect matches all.
	// +kubebuilder:validation:Enum=NoSchedule
	Effect corev1.TaintEffect `json:"effect,omitempty"`
}
