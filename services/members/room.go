package members

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pennant-fleet/pennant/events"
)

// checkNodes refuses numbers that a division could not work with.
func checkNodes(groups []events.NodeGroup) error {
	var words []string
	nodes := 0
	for _, group := range groups {
		words = slices.AppendSeq(slices.AppendSeq(words, maps.Keys(group.Labels)), maps.Values(group.Labels))
		for _, taint := range group.Taints {
			words = append(words, taint.Key, taint.Value, taint.Effect)
		}
		for _, free := range group.Free {
			if free.Nodes < 1 || free.Nodes > events.MaxNodes-nodes {
				return fmt.Errorf("the count of %d nodes is out of range", free.Nodes)
			}
			nodes += free.Nodes
			for name, amount := range free.Resources {
				if amount < 0 || amount > events.MaxFree {
					return fmt.Errorf("a node's free %.64q is out of range", name)
				}
				words = append(words, name)
			}
		}
	}
	return checkWords(words...)
}
