package scheduler

import (
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/workload"
	"github.com/pennant-fleet/pennant/services/scheduler/shares"
)

// counts returns the shares of the replicas, and divides the numbers that go with them.
func (sp *split) counts(unplaced int32) []state.DividedCount {
	counts := make([]state.DividedCount, len(sp.w.Counts))
	for i, count := range sp.w.Counts {
		counts[i] = state.DividedCount{Counted: count.Counted, Total: count.Total}
		switch {
		case i == 0:
			for _, s := range sp.slots {
				if s.share > 0 {
					state.Put(&counts[0].Shares, s.Name, s.share)
				}
			}
		case count.Field == workload.Completions:
			counts[i].Shares = sp.completions(count.Total, &counts[0])
		default:
			counts[i].Shares = sp.follow(count, unplaced, counts[i-1])
		}
	}
	return counts
}

// follow divides an autoscaler's bound or a budget's count over the clusters that have replicas.
func (sp *split) follow(count workload.Count, unplaced int32, previous state.DividedCount) map[string]int32 {
	// The replicas that are not placed keep their part, so that the others are not held to the whole.
	parts := []shares.Part{{Share: unplaced}}
	for _, s := range sp.slots {
		part := shares.Part{Name: s.Name, Share: s.share}
		switch count.Field {
		case workload.MinReplicas, workload.MaxUnavailable:
			// Kubernetes refuses a minReplicas of 0, and a maxUnavailable of 0 would block every drain of a node.
			part.Least = min(count.Total, 1)
		case workload.MaxReplicas:
			part.Least = max(previous.Shares[s.Name], s.share) // minReplicas comes just before.
		}
		if s.share > 0 {
			parts = append(parts, part)
		}
	}
	return sp.followed(count.Total, parts)
}

func (sp *split) followed(total int32, parts []shares.Part) (byCluster map[string]int32) {
	for i, n := range shares.Follow(string(sp.w.Key), total, parts) {
		if n > 0 && parts[i].Name != "" {
			state.Put(&byCluster, parts[i].Name, n)
		}
	}
	return byCluster
}
