package properties

import "strings"

// virtual reports whether no kubelet is behind a node. Such a node reports the
// version of its own software, which no upgrade of the cluster changes.
func virtual(labels map[string]string, kubeletVersion string) bool {
	return labels["type"] == "virtual-kubelet" || labels["type"] == "kwok" || labels["virtual-kubelet.io/provider"] != "" ||
		labels["liqo.io/type"] == "virtual-node" || strings.Contains(kubeletVersion, "-vk-")
}
