package pennant

// MetricGate makes a stage wait on a PromQL condition once its clusters are
// done. No data, or an error, does not pass.
type MetricGate struct {
	// Name tells the gates of a stage apart.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Server is the name that the hub's operator gave a Prometheus server. It is not an address.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`
	Server string `json:"server"`
	// Query is an instant PromQL query that gives a scalar or a vector.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Query string `json:"query"`
	// Condition must hold for every sample: one of <, <=, >, >=, == and !=, then a number, as in "< 0.01".
	// +kubebuilder:validation:Pattern=`^(<=?|>=?|==|!=) *-?[0-9]+(\.[0-9]+)?([eE]-?[0-9]{1,2})?$`
	// +kubebuilder:validation:MaxLength=40
	Condition string `json:"condition"`
}
