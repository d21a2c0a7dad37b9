package events

// A cluster reports at most MaxNodes nodes, each with at most MaxFree of a resource, so that no sum overflows.
const (
	MaxNodes = 1 << 17
	MaxFree  = 1 << 45
)

// NodeGroup describes the ready, schedulable nodes of a cluster that a pod's
// node affinity and tolerations cannot tell apart.
type NodeGroup struct {
	// Labels leaves out those that name a single node, such as kubernetes.io/hostname,
	// and others if there are too many.
	Labels map[string]string `json:"labels,omitempty"`
	// Taints holds those with the effect NoSchedule or NoExecute.
	Taints []NodeTaint `json:"taints,omitempty"`
	Free   []FreeNodes `json:"free"`
}

// NodeTaint is a taint of a node.
type NodeTaint struct {
	Key    string `json:"key"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect"`
}

// FreeNodes counts nodes that each have at least some resources free.
type FreeNodes struct {
	Nodes int `json:"nodes"`
	// Resources is by name, and includes pods. CPU is in thousandths, and the others are in whole units, such as bytes.
	Resources map[string]int64 `json:"resources"`
}
