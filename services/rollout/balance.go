package rollout

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/internal/gates/stopwatch"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
)

// balance compares the replicas of one divided workload that are ready with those that should be.
type balance struct {
	// surplus counts the ready replicas above the clusters' shares.
	surplus int64
	// missing counts those within the shares that are not ready, and the unplaced. It leaves
	// out shaky, which are those on clusters that are to shrink.
	missing, shaky int64
	// unsent is by how many the replicas that reachable clusters have been sent fall short of the shares.
	unsent int64
}

// divisionOn returns the division that gives a cluster its share of a workload now, or nil.
func (rd *round) divisionOn(t *state.Target, workload events.Key) *state.Division {
	if t.Released() {
		return rd.p.Dividing.Find(rd.p.Variants[t.Variant].Revision, workload)
	}
	return rd.p.Dividing.Find(WantedRevision(rd.s, rd.p).Index, workload)
}

// excess returns how many replicas above its share a cluster is known to have ready. It is negative if it has fewer.
func (rd *round) excess(cluster string, division *state.Division) int64 {
	c, t, workload := rd.s.Clusters[cluster], rd.p.Targets[cluster], division.Workload()
	var ready int32
	switch problem, _ := t.Outcome.ProblemOf(workload); {
	case !c.Reachable():
	case t.Since.Before(c.Returned) && !rd.due(c.Returned.Add(stopwatch.ReconnectGrace)):
		// Its report is from before its absence. If that still holds, no other will come.
	case rd.r.Ready(c, t, workload):
		ready = rd.p.Sent(cluster, division)
	default:
		ready = max(0, min(problem.Available, rd.p.Sent(cluster, division)))
	}
	return int64(ready) - rd.share(cluster, division)
}

// share is 0 for a cluster that was let go.
func (rd *round) share(cluster string, division *state.Division) int64 {
	if !rd.p.Targets[cluster].Scheduled() {
		return 0
	}
	return int64(division.Share(cluster))
}

// awaited returns by how much another revision will raise the share of a cluster that still has a whole count.
// So it is when one edit has the replicas divided and raises their count to the fleet's total. Those
// replicas count as missing, or the others would shrink to their shares of the old count.
func (rd *round) awaited(cluster string, division *state.Division) int64 {
	if rd.p.Sent(cluster, division) != division.Replicas() {
		return 0
	}
	next := rd.p.Dividing.Find(WantedRevision(rd.s, rd.p).Index, division.Workload())
	if next == nil {
		return 0
	}
	return max(0, rd.share(cluster, next)-rd.share(cluster, division))
}

func (rd *round) balanceOf(workload events.Key) *balance {
	if rd.balances[workload] != nil {
		return rd.balances[workload]
	}
	b, unplaced := new(balance), int32(0)
	for name, t := range rd.p.Targets {
		division := rd.divisionOn(t, workload)
		if division == nil {
			continue
		}
		if t.Scheduled() {
			unplaced = max(unplaced, division.Unplaced)
		}
		share, sent := rd.share(name, division), int64(rd.p.Sent(name, division))
		b.unsent += share
		if rd.s.Clusters[name].Reachable() {
			b.unsent -= sent
		}
		switch excess := rd.excess(name, division) - rd.awaited(name, division); {
		case excess > 0:
			b.surplus += excess
		case sent > share:
			b.shaky -= excess
		default:
			b.missing -= excess
		}
	}
	b.missing += int64(unplaced)
	state.Put(&rd.balances, workload, b)
	return b
}

// covered reports whether a cluster can shrink to its share, since enough other replicas are ready.
func (rd *round) covered(cluster string, division *state.Division) bool {
	b, excess := rd.balanceOf(division.Workload()), rd.excess(cluster, division)
	switch {
	case excess > 0:
		return b.surplus-excess >= b.missing+b.shaky
	case rd.p.Targets[cluster].Outcome == nil && rd.s.Clusters[cluster].Reachable():
		return false // Its report will tell what it would lose.
	}
	// It loses nothing that is ready, so it need not wait for others that are in the same plight.
	return b.surplus >= b.missing
}

// shed notes that a cluster is shrinking to its share.
func (rd *round) shed(cluster string, division *state.Division) {
	rd.balanceOf(division.Workload()).surplus -= max(0, rd.excess(cluster, division))
}

// replicasBarrier keeps the placement on a cluster that was let go, while replicas that work there are not ready elsewhere.
func (rd *round) replicasBarrier(cluster string) stage.Obstacle {
	if rd.needed == nil && rd.p.Divides() {
		rd.findNeeded()
	}
	if workload, needed := rd.needed[cluster]; needed {
		return staying(workload)
	}
	return stage.Obstacle{}
}

// droppingBarrier keeps a variant that lacks a workload from a cluster until its replicas have moved, if they have anywhere to go.
func (rd *round) droppingBarrier(cluster string, to *state.Variant) stage.Obstacle {
	for _, next := range rd.p.Dividing.Of(to.Revision) {
		if to.DigestOf(next.Workload()) != "" || rd.p.Targets[cluster].AwaitsAdoption() {
			continue
		}
		present := rd.divisionOn(rd.p.Targets[cluster], next.Workload())
		if present != nil && present.Share(cluster) == 0 && rd.p.Sent(cluster, present) > 0 && rd.canMove(next) {
			return staying(next.Workload())
		}
	}
	return stage.Obstacle{}
}

// canMove is false if some replicas have no cluster, or one that gets their workload only in a later stage of a run.
func (rd *round) canMove(division *state.Division) bool {
	if rd.p.External() {
		for name := range division.Counts[0].Shares {
			if t := rd.p.Targets[name]; t != nil && rd.p.Variants[t.Variant].DigestOf(division.Workload()) == "" {
				return false
			}
		}
	}
	return division.Unplaced == 0
}

func staying(workload events.Key) stage.Obstacle {
	return because("its replicas of %s stay until those that replace them are ready", workload)
}

// findNeeded goes through the clusters that were let go by name, since each that may leave makes the next more needed.
func (rd *round) findNeeded() {
	rd.needed = map[string]events.Key{}
	bounds := tenancy.BoundsOf(rd.s, rd.p)
	for _, name := range state.SortedKeys(rd.p.Targets) {
		t := rd.p.Targets[name]
		// A tenant cannot stay on a cluster that is no longer its own by having no room elsewhere.
		if t.Scheduled() || bounds.Expels(rd.s.Clusters[name]) {
			continue
		}
		divisions := rd.p.Dividing.Of(rd.p.Variants[t.Variant].Revision)
		if i := slices.IndexFunc(divisions, func(d *state.Division) bool { return rd.mayServe(name, d) && !rd.covered(name, d) }); i >= 0 {
			rd.needed[name] = divisions[i].Workload()
			continue
		}
		for _, division := range divisions {
			rd.shed(name, division)
		}
	}
}

// mayServe reports whether a cluster that was let go has replicas, and has not said that none of them is available.
func (rd *round) mayServe(cluster string, division *state.Division) bool {
	problem, listed := rd.p.Targets[cluster].Outcome.ProblemOf(division.Workload())
	// A manifest that could not be applied leaves the pods of the one before.
	noneAvailable := listed && problem.Applied && problem.Available == 0
	return rd.p.Sent(cluster, division) > 0 && !noneAvailable
}
