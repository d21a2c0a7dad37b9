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
	// ServerSideApplyConfig tunes the type ServerSideApply.
	ServerSideApplyConfig *ServerSideApplyConfig `json:"serverSideApplyConfig,omitempty"`
}

// ServerSideApplyConfig tunes server-side apply.
type ServerSideApplyConfig struct {
	// Force takes over fields that another manager has set.
	Force bool `json:"force,omitempty"`
}
