package state

import "github.com/pennant-fleet/pennant/schemas/cluster"

// LacksCapacity reports whether a cluster has nodes, and none of them is ready and schedulable.
// One without nodes may be a control plane that is not meant to run pods.
func (c *Cluster) LacksCapacity() bool {
	return c.Facts.Properties[cluster.PropertyUsableNodeCount] == "0" && c.Facts.Properties[cluster.PropertyNodeCount] != "0"
}
