package scheduler

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/services/internal/state"
)

// failoverTime returns when a cluster is due to be replaced, or zero if it is not.
func (r *round) failoverTime(c *state.Cluster) time.Time {
	if r.policy.Failover == nil || c.Lost.IsZero() || c.Held {
		return time.Time{}
	}
	// While the hub was away, it could not have heard the cluster.
	since := c.Lost
	if r.s.History.Listening.After(since) {
		since = r.s.History.Listening
	}
	return since.Add(time.Duration(r.policy.Failover.AfterSeconds) * time.Second)
}

// setOverdueAside takes the clusters that are due to be replaced out of kept,
// and returns them with the one that was lost longest last.
func (r *round) setOverdueAside() (overdue []string) {
	r.kept = slices.DeleteFunc(r.kept, func(name string) bool {
		switch due := r.failoverTime(r.s.Clusters[name]); {
		case due.IsZero():
		case !r.now.Before(due):
			overdue = append(overdue, name)
			return true
		default:
			r.result.WakeBy(due)
		}
		return false
	})
	slices.SortStableFunc(overdue, func(a, b string) int { return r.s.Clusters[b].Lost.Compare(r.s.Clusters[a].Lost) })
	return overdue
}
