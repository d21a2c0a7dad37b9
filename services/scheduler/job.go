package scheduler

import (
	"cmp"
	"slices"

	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/workload"
	"github.com/pennant-fleet/pennant/services/scheduler/shares"
)

// Kubernetes does not let a Job's completions change, and work that is done must not be
// done again. So a Job that has started stays where it is. Only the part of a cluster
// that is given up before it has finished moves, and only to clusters that have no part.

// jobParts returns the clusters that have a part of a Job, with their completions if it has any.
func jobParts(d *state.Division) map[string]int32 {
	if d == nil {
		return nil
	}
	if len(d.Counts) > 1 && d.Counts[1].Field == workload.Completions {
		return d.Counts[1].Shares
	}
	return d.Counts[0].Shares
}

// holdJob keeps a Job that has started on its clusters.
func (sp *split) holdJob() {
	parts := jobParts(sp.before)
	holders := state.SortedKeys(parts)
	had := func(cluster string) bool { return sp.hasJob(cluster) || sp.s.Leftovers[sp.p.ID][cluster] != nil }
	if sp.before == nil || sp.before.Started != sp.w.Digest && !slices.ContainsFunc(holders, had) {
		return
	}
	sp.started, sp.afresh, sp.least = true, false, 0
	for _, name := range holders {
		if t := sp.p.Targets[name]; t == nil || !t.Scheduled() {
			// Whether a cluster that is gone had finished is no longer known, so its part stays with it.
			gone := pickedCluster{Cluster: &state.Cluster{Name: name}, target: t, closed: "no longer picked", leaving: t != nil}
			sp.slots = append(sp.slots, slot{pickedCluster: gone, manifest: sp.w.Digest, had: sp.before.Share(name)})
		}
	}
	moving := false
	for i := range sp.slots {
		s := &sp.slots[i]
		// A rebalance does not interrupt a Job on a cluster that can be reached.
		if s.leaving && parts[s.Name] > 0 && !sp.finished(s) && (!s.Reachable() || !s.target.Released()) {
			moving = true
		} else {
			s.leaving, s.keeps = false, s.had
		}
	}
	for i := range sp.slots {
		switch s := &sp.slots[i]; {
		case moving && parts[s.Name] > 0:
			s.closed = cmp.Or(s.closed, "has its own part of the Job")
		case !moving && parts[s.Name] == 0:
			s.closed = cmp.Or(s.closed, "the Job has started without it")
		}
	}
}

// finished reports whether a cluster has said that its part of the Job is done.
func (sp *split) finished(s *slot) bool {
	if !sp.hasJob(s.Name) || !sp.rollout.Worked(s.Name, sp.w.Key) {
		return false
	}
	// Otherwise that report is about an earlier release, which must have had the Job too.
	return s.target.Outcome != nil && !s.target.Outcome.Held || s.target.Growth()[sp.w.Key] < sp.p.Sent(s.Name, sp.before)
}

// hasJob reports whether a cluster has been sent the Job.
func (sp *split) hasJob(cluster string) bool {
	t := sp.p.Targets[cluster]
	return t != nil && sp.p.SentVariant(t).DigestOf(sp.w.Key) != ""
}

// completions divides a Job's completions. It raises to 1 the parallelism of a cluster that would never finish its part.
func (sp *split) completions(total int32, parallelism *state.DividedCount) map[string]int32 {
	var kept map[string]int32
	if sp.before != nil && len(sp.before.Counts) > 1 && sp.before.Counts[1].Total == total {
		for _, s := range sp.slots {
			if part := jobParts(sp.before)[s.Name]; part > 0 && sp.started && (!s.leaving || s.share > 0) {
				state.Put(&kept, s.Name, part)
				total -= part
			}
		}
	}
	var parts []shares.Part
	for _, s := range sp.slots {
		if s.share > 0 && kept[s.Name] == 0 {
			parts = append(parts, shares.Part{Name: s.Name, Share: s.share, Least: 1})
		}
	}
	completions := sp.followed(total, parts)
	for name, part := range kept {
		state.Put(&completions, name, part)
		if parallelism.Total > 0 && parallelism.Shares[name] == 0 {
			state.Put(&parallelism.Shares, name, 1)
		}
	}
	return completions
}
