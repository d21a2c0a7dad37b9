package placement

// ApplyType says how an agent writes objects.
//
// +kubebuilder:validation:Enum=ClientSideApply;ServerSideApply;ReportDiff
type ApplyType string

// The apply types. The empty type means ClientSideApply.
const (
	ClientSideApply ApplyType = "ClientSideApply"
	ServerSideApply ApplyType = "ServerSideApply"
	ReportDiff      ApplyType = "ReportDiff"
)

// WhenToApply says whether an agent overwrites drift.
//
// +kubebuilder:validation:Enum=Always;IfNotDrifted
type WhenToApply string

// The values of WhenToApply. The empty value means ApplyAlways.
const (
	ApplyAlways       WhenToApply = "Always"
	ApplyIfNotDrifted WhenToApply = "IfNotDrifted"
)

// WhenToTakeOver says whether an agent adopts an object that already exists.
//
// +kubebuilder:validation:Enum=Always;IfNoDiff;Never
type WhenToTakeOver string

// The values of WhenToTakeOver. The empty value means TakeOverAlways.
const (
	TakeOverAlways   WhenToTakeOver = "Always"
	TakeOverIfNoDiff WhenToTakeOver = "IfNoDiff"
	TakeOverNever    WhenToTakeOver = "Never"
)

// ComparisonOption says which fields count as a difference.
//
// +kubebuilder:validation:Enum=PartialComparison;FullComparison
type ComparisonOption string

// The comparison options. The empty option means PartialComparison.
const (
	PartialComparison ComparisonOption = "PartialComparison"
	FullComparison    ComparisonOption = "FullComparison"
)

// ApplyStrategy says how an agent writes objects and treats those that exist.
type ApplyStrategy struct {
	// Type is ClientSideApply to overwrite fields that others set, ServerSideApply
	// to fail on such a conflict, or ReportDiff to compare and write nothing.
	// +kubebuilder:default=ClientSideApply
	Type ApplyType `json:"type,omitempty"`
	// WhenToApply is Always to undo drift, or IfNotDrifted to report it and leave it.
	// +kubebuilder:default=Always
	WhenToApply WhenToApply `json:"whenToApply,omitempty"`
	// WhenToTakeOver says whether an object that exists is adopted: Always, IfNoDiff or Never.
	// +kubebuilder:default=Always
	WhenToTakeOver WhenToTakeOver `json:"whenToTakeOver,omitempty"`
	// ComparisonOption is PartialComparison to compare the fields that the hub
	// sets, or FullComparison to count added fields too.
	// +kubebuilder:default=PartialComparison
	ComparisonOption ComparisonOption `json:"comparisonOption,omitempty"`
	// AllowCoOwnership lets the agent manage an object that has other owners.
	AllowCoOwnership bool `json:"allowCoOwnership,omitempty"`
	// OwnAdopted makes the objects that the placement has adopted Pennant's own, for
	// good: they are then pruned and recreated like those that it created.
	OwnAdopted bool `json:"ownAdopted,omitempty"`
	// ServerSideApplyConfig tunes the type ServerSideApply.
	ServerSideApplyConfig *ServerSideApplyConfig `json:"serverSideApplyConfig,omitempty"`
	// IgnoreRules name fields that are set when an object is created and then left to the member.
	// +kubebuilder:validation:MaxItems=100
	IgnoreRules []IgnoreRule `json:"ignoreRules,omitempty"`
	// HealthRules replace the built-in judgement of a kind's health.
	// +kubebuilder:validation:MaxItems=50
	HealthRules []HealthRule `json:"healthRules,omitempty"`
}

// IgnoreRule names fields of one kind that never count as a difference.
type IgnoreRule struct {
	// Group is the API group, empty for the core group.
	Group string `json:"group,omitempty"`
	// Kind is the kind of the objects.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Namespace, if set, limits the rule to one namespace.
	Namespace string `json:"namespace,omitempty"`
	// Name, if set, limits the rule to objects of that name.
	Name string `json:"name,omitempty"`
	// Paths are JSON pointers, in which the segment * stands for every key or element.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=50
	Paths []string `json:"paths"`
}

// HealthRule judges the objects of one kind with CEL expressions, in which
// the variable "object" is the object as the member has it.
type HealthRule struct {
	// Group is the API group, empty for the core group.
	Group string `json:"group,omitempty"`
	// Kind is the kind of the objects.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Available is true when the object is ready for use.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Available string `json:"available"`
	// Failed, if set, is true when waiting will not help. It is checked first.
	// +kubebuilder:validation:MaxLength=4096
	Failed string `json:"failed,omitempty"`
}

// ServerSideApplyConfig tunes server-side apply.
type ServerSideApplyConfig struct {
	// Force takes over fields that another manager has set.
	Force bool `json:"force,omitempty"`
}
