package kubeversion

import "fmt"

// kubeletLag is how many minors older than its API server a kubelet may be.
const kubeletLag = 3

// CheckControlPlane says why a control plane may not move to a target. Kubelet
// is the oldest in the cluster.
func CheckControlPlane(current, target, kubelet Version) error {
	switch {
	case current.major() != target.major():
		return fmt.Errorf("the control plane is at %s, and cannot move to another major version", current)
	case target.minor() > current.minor()+1:
		return fmt.Errorf("the control plane is at %s and may not skip a minor: upgrade it to %d.%d first", current, current.major(), current.minor()+1)
	case target.minor() > current.minor() && target.minor()-kubelet.minor() > kubeletLag:
		return fmt.Errorf("nodes at %s would be more than %d minors behind the control plane: upgrade the nodes first", kubelet, kubeletLag)
	}
	return nil
}

// CheckNodes says why a cluster's nodes may not move to a target.
func CheckNodes(controlPlane, target Version) error {
	if controlPlane.Before(target) {
		return fmt.Errorf("nodes may not pass the control plane, which is at %s", controlPlane)
	}
	return nil
}
