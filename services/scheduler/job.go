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
	if len(d.Counts) > 1 && d.Counts[1].Field == workload.Completions {
		return d.Counts[1].Shares
	}
	return d.Counts[0].Shares
}

// holdJob keeps a Job that has started on its clusters.
func (sp *split) holdJob() {
	if sp.before == nil || sp.before.Version != sp.w.Version {
		return
	}
	parts := jobParts(sp.before)
	holders := state.SortedKeys(parts)
	if sp.before.Started != sp.w.Digest && !slices.ContainsFunc(holders, sp.hasJob) {
		return
	}
	sp.started, sp.afresh, sp.least = true, false, 0
	for _, name := range holders {
		if sp.hasFinished(name) {
			sp.finished = append(sp.finished, name)
		}
		if t := sp.p.Targets[name]; t == nil || !t.Scheduled() {
			gone := pickedCluster{Cluster: &state.Cluster{Name: name}, target: t, closed: "no longer picked", leaving: true}
			sp.slots = append(sp.slots, slot{pickedCluster: gone, manifest: sp.w.Digest, had: sp.before.Share(name)})
		}
	}
	moving := false
	for i := range sp.slots {
		s := &sp.slots[i]
		// A rebalance does not interrupt a Job on a cluster that can be reached.
		if s.leaving && parts[s.Name] > 0 && !sp.hasFinished(s.Name) && (!s.Reachable() || !s.target.Released()) {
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

// hasFinished reports whether a cluster's part of the Job is done. What is on record holds while its report cannot tell.
func (sp *split) hasFinished(cluster string) bool {
	t := sp.p.Targets[cluster]
	if !sp.hasJob(cluster) || t.Outcome == nil || t.Outcome.Held || sp.reader.Idle(sp.p.SentVariant(t).DigestOf(sp.w.Key)) {
		return sp.before.HasFinished(cluster)
	}
	return sp.rollout.Worked(cluster, sp.w.Key)
}

// runsJob reports whether some part of a placement's Jobs has yet to finish.
func runsJob(p *state.Placement) bool {
	for _, d := range p.Dividing.Divisions {
		if d.Started != "" && len(d.Finished) < len(jobParts(d)) {
			return true
		}
	}
	return false
}

// hasJob reports whether a cluster has been sent this version of the Job.
func (sp *split) hasJob(cluster string) bool {
	t := sp.p.Targets[cluster]
	if t == nil || sp.p.SentVariant(t).DigestOf(sp.w.Key) == "" {
		return false
	}
	own := sp.p.Dividing.Find(sp.p.SentVariant(t).Revision, sp.w.Key)
	return own == nil || own.Version == sp.w.Version
}

// completions divides a Job's completions. It raises to 1 the parallelism of a cluster that would never finish its part.
func (sp *split) completions(total int32, parallelism *state.DividedCount) map[string]int32 {
	var kept map[string]int32
	if sp.before != nil && len(sp.before.Counts) > 1 && sp.before.Counts[1].Total == total {
		// A part that no new cluster takes stays on record, or the Job would look complete without it.
		taken := slices.ContainsFunc(sp.slots, func(s slot) bool { return s.share > 0 && jobParts(sp.before)[s.Name] == 0 })
		for _, s := range sp.slots {
			if part := jobParts(sp.before)[s.Name]; part > 0 && sp.started && (!s.leaving || s.share > 0 || !taken) {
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
