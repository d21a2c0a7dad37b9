package pennant

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// KindMaintenanceWindow is the kind that holds both windows and freezes.
const KindMaintenanceWindow = "MaintenanceWindow"

// MaintenanceWindow says when changes to some clusters may start, or when they
// may not. A cluster with windows is open during any of them, unless a freeze holds.
//
// +kubebuilder:resource:scope=Cluster,shortName=mw,categories={fleet}
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="Time-Zone",type=string,JSONPath=`.spec.timeZone`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type MaintenanceWindow struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which clusters it is for, and when.
	Spec WindowSpec `json:"spec"`
}

// WindowType says whether a MaintenanceWindow's periods allow changes or forbid them.
//
// +kubebuilder:validation:Enum=Window;Freeze
type WindowType string

// The window types. The empty type means Window.
const (
	Window WindowType = "Window"
	Freeze WindowType = "Freeze"
)

// Activity is a kind of change that windows govern.
//
// +kubebuilder:validation:Enum=Rollouts;Upgrades
type Activity string

// The activities.
const (
	ActivityRollouts Activity = "Rollouts"
	ActivityUpgrades Activity = "Upgrades"
)

// WindowSpec says which clusters a window or a freeze is for, and when it holds.
type WindowSpec struct {
	// Type is Window to allow changes only during the periods, or Freeze to forbid them then.
	// +kubebuilder:default=Window
	Type WindowType `json:"type,omitempty"`
	// ClusterSelector matches clusters by label. {} matches all.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`
	// AppliesTo limits it to Rollouts of placements or to cluster Upgrades. Without it, it governs both.
	// +listType=set
	AppliesTo []Activity `json:"appliesTo,omitempty"`
	// TimeZone is the IANA zone, such as Europe/Berlin, whose wall clock the periods follow.
	// +kubebuilder:default=UTC
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
	// Weekly lists recurring periods.
	// +kubebuilder:validation:MaxItems=50
	Weekly []WeeklyPeriod `json:"weekly,omitempty"`
	// Once lists one-off periods.
	// +kubebuilder:validation:MaxItems=100
	Once []OneOffPeriod `json:"once,omitempty"`
}

// Weekday is a day of the week.
//
// +kubebuilder:validation:Enum=Mon;Tue;Wed;Thu;Fri;Sat;Sun
type Weekday string

// WeeklyPeriod recurs on some days of the week.
type WeeklyPeriod struct {
	// Days are those on which the period starts. Without any, it starts every day.
	// +listType=set
	Days []Weekday `json:"days,omitempty"`
	// Start is a time of day, such as "22:00".
	// +kubebuilder:validation:Pattern=`^([01][0-9]|2[0-3]):[0-5][0-9]$`
	Start string `json:"start"`
	// End is a time of day. One that is not after start is on the next day.
	// +kubebuilder:validation:Pattern=`^([01][0-9]|2[0-3]):[0-5][0-9]$`
	End string `json:"end"`
}

// OneOffPeriod happens once.
type OneOffPeriod struct {
	// Start is a date and time in timeZone, such as "2030-12-20T18:00", or an RFC 3339 time with its own offset.
	// +kubebuilder:validation:MaxLength=40
	Start string `json:"start"`
	// End has the same form, and is the first moment after the period.
	// +kubebuilder:validation:MaxLength=40
	End string `json:"end"`
}
