package scheduler

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stopwatch"
	"github.com/pennant-fleet/pennant/services/scheduler/facts"
)

// silence returns the watch on a cluster as it was recorded, if the cluster is
// heading for a failover.
func (r *round) silence(c *state.Cluster) (watch stopwatch.Watch, running bool) {
	if r.policy.Failover == nil || c.Lost.IsZero() || c.Held {
		return watch, false
	}
	watch = stopwatch.Watch{Length: time.Duration(r.policy.Failover.AfterSeconds) * time.Second, Since: c.Lost, Listening: r.s.Listening}
	if before := facts.Of(r.s).Policies.Last(r.p.ID); before == nil || before.Failover == nil {
		// Nobody was counting, but the silence since the last outage is certain.
		watch.Counted, watch.Since = min(r.now.Sub(c.Lost), r.now.Sub(watch.Listening)), r.now
	} else if recorded := r.p.Schedule; !c.Lost.After(recorded.Time) {
		watch.Counted, watch.Since = time.Duration(recorded.SilentMillis[c.Name])*time.Millisecond, recorded.Time
	}
	return watch, true
}

// failoverTime returns when a cluster is due to be replaced, or zero if it is not.
func (r *round) failoverTime(c *state.Cluster) time.Time {
	if watch, running := r.silence(c); running {
		return watch.Resume(r.now).End()
	}
	return time.Time{}
}

// timeSilences reads the watches, and notes whether one has a lap to record.
func (r *round) timeSilences(scheduled []string) {
	r.silent = map[string]int64{}
	for _, name := range scheduled {
		recorded, running := r.silence(r.s.Clusters[name])
		if !running {
			continue
		}
		watch := recorded.Resume(r.now)
		r.silent[name] = watch.Elapsed(r.now).Milliseconds()
		if watch.Counted >= watch.Length {
			continue
		}
		if r.now.Before(recorded.LapEnd()) {
			r.result.WakeBy(recorded.LapEnd())
		} else {
			r.lapped = true
		}
	}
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
