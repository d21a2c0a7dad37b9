package kubeversion

import (
	"fmt"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// ParseTarget reads the version to which a part of a cluster is to be upgraded.
// An agent's is a Pennant release, which orders as Kubernetes' own do.
func ParseTarget(part pennant.UpgradeType, text string) (Version, error) {
	if part.Word() == "" {
		return Version{}, fmt.Errorf("%.32q is not a type of upgrade: use ControlPlane, Nodes or Agent", part)
	}
	if part == pennant.Agent {
		if _, err := version.Parse(text); err != nil {
			return Version{}, err
		}
	}
	return Parse(text)
}
