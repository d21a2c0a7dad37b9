package members

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// The room on nodes moves with every pod. It is recorded along with other news of its
// cluster, and for its own sake only if a placement divides by it and it has moved enough.
const (
	// roomStep is the share by which the number of pods of some size that fit must move.
	roomStep = 0.05
	// The number must also move by more than one for every nodesPerPod nodes.
	nodesPerPod = 100
)

// trackRoom asks the agents to say hello when the first placement counts room. Each then
// sends its facts again, and so what was not worth recording until now.
func (m *Service) trackRoom(s *state.State) {
	if s.CountsRoom() && !m.countsRoom {
		for _, p := range m.peers {
			if p.served && p.session != "" {
				m.publisher.notify(p.agent, events.Cursor{})
			}
		}
	}
	m.countsRoom = s.CountsRoom()
}

// podSize is a request for one resource, on the nodes of one group.
type podSize struct {
	group, resource string
	amount          int64
}

// fitting counts how many pods of each size fit, for sizes that are powers of two.
func fitting(groups []events.NodeGroup) (pods map[podSize]float64, nodes int) {
	pods = map[podSize]float64{}
	for _, group := range groups {
		id := fmt.Sprint(group.Labels, group.Taints)
		for _, free := range group.Free {
			nodes += free.Nodes
			for name, amount := range free.Resources {
				for size := int64(1); size <= amount; size *= 2 {
					pods[podSize{id, name, size}] += float64(free.Nodes) * float64(amount/size)
				}
			}
		}
	}
	return pods, nodes
}

// roomMoved reports whether the room on a cluster's nodes has changed enough to matter to a division.
func roomMoved(old, now []events.NodeGroup) bool {
	before, _ := fitting(old)
	after, nodes := fitting(now)
	for _, sizes := range []map[podSize]float64{before, after} {
		for size := range sizes {
			if math.Abs(after[size]-before[size]) > max(roomStep*before[size], float64(nodes/nodesPerPod)) {
				return true
			}
		}
	}
	return false
}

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
