package properties

import "strings"

// virtualMarks are the labels by which virtual nodes say what they are.
type virtualMarks struct {
	Type     string `json:"type"`
	Provider string `json:"virtual-kubelet.io/provider"`
	Liqo     string `json:"liqo.io/type"`
}

// virtual reports whether no kubelet is behind a node. Such a node reports the
// version of its own software, which no upgrade of the cluster changes.
func (m virtualMarks) virtual(kubeletVersion string) bool {
	return m.Type == "virtual-kubelet" || m.Type == "kwok" || m.Provider != "" || m.Liqo == "virtual-node" ||
		strings.Contains(kubeletVersion, "-vk-")
}
