package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/workload"
	"github.com/pennant-fleet/pennant/services/scheduler/shares"
)

// split is the division of one workload, while it is being worked out.
type split struct {
	*divider
	revision *state.Revision
	w        workload.Workload
	// before is the division that this one goes on from, or nil.
	before *state.Division
	slots  []slot
	// started is set for a Job that some cluster has. afresh and least then differ from
	// the divider's and from the policy's minPerCluster.
	started, afresh bool
	least           int32
	// finished lists, sorted, the clusters whose part of a Job is done.
	finished []string
	// unweighted is set if the policy has weights and none selects a cluster that could stay.
	unweighted bool
}

// slot is one cluster's place in a split.
type slot struct {
	pickedCluster
	// manifest is the workload as the cluster gets it, or empty if it does not.
	manifest events.Digest
	// had is its share before. keeps is as much of that as is not to move, and share the result.
	had, keeps, share int32
	// barred is set if replicas have stayed unavailable there.
	barred bool
}

// Reasons why a cluster takes no more replicas.
const (
	noRoom    = "no room"
	withoutIt = "does not get this workload"
	notYet    = "cannot be released to yet"
	noWeight  = "no weight"
	wasBarred = "replicas stayed unavailable there"
)

func (d *divider) newSplit(revision *state.Revision, w workload.Workload) *split {
	sp := &split{divider: d, revision: revision, w: w, before: d.predecessor(w), afresh: d.afresh, least: d.policy.Replicas.MinPerCluster}
	// A user who edits the count or the policy, or asks for a rebalance, tries a barred cluster again.
	keepsBars := sp.before != nil && sp.before.Replicas() == w.Replicas() && !d.byUser && d.sumDivision() == d.p.Dividing.Policy
	sp.slots = make([]slot, len(d.clusters))
	for i, c := range d.clusters {
		s := slot{pickedCluster: c, manifest: w.Digest}
		if variant := variantOf(d.p, revision, c.Name); variant != nil {
			s.manifest = variant.DigestOf(w.Key)
		}
		if sp.before != nil && s.manifest != "" {
			s.had = sp.before.Share(c.Name)
		}
		if !s.leaving {
			s.keeps = s.had
		}
		if s.manifest == "" {
			s.closed = withoutIt
		} else if keepsBars && slices.Contains(sp.before.Barred, c.Name) {
			s.bar()
		}
		sp.slots[i] = s
	}
	if workload.IsJob(w.Key) {
		sp.holdJob()
	} else {
		sp.moveUnavailable()
		sp.passOverUnreleasable()
	}
	sp.weigh()
	return sp
}

func (s *slot) bar() { s.barred, s.closed = true, cmp.Or(s.closed, wasBarred) }

// passOverUnreleasable takes their shares from the clusters that cannot be released to, once replicas are
// lost. The lost cluster may have run those too. An edit of the policy is taken as it is, since a run follows it.
func (sp *split) passOverUnreleasable() {
	unreleasable := func(s slot) bool { return !s.target.Released() && sp.unreleasable(s.pickedCluster) }
	if sp.before == nil || !slices.ContainsFunc(sp.slots, unreleasable) || !sp.lostShare() || sp.sumDivision() != sp.p.Dividing.Policy {
		return
	}
	for i := range sp.slots {
		if s := &sp.slots[i]; unreleasable(*s) {
			s.closed, s.leaving, s.keeps = cmp.Or(s.closed, notYet), true, 0
		}
	}
}

// lostShare reports whether a share is to move off a cluster that is silent or gone.
func (sp *split) lostShare() bool {
	for name := range sp.before.Counts[0].Shares {
		if t := sp.p.Targets[name]; t == nil || !t.Scheduled() && !sp.s.Clusters[name].Reachable() {
			return true
		}
	}
	return slices.ContainsFunc(sp.slots, func(s slot) bool { return s.had > 0 && s.leaving && !s.Reachable() })
}

// predecessor returns the recorded division of a workload with the same count, or else the newest that
// a cluster has, or else its newest. Those of a Job's own version come before all others.
func (d *divider) predecessor(w workload.Workload) *state.Division {
	var own, others []*state.Division
	for _, index := range slices.Sorted(maps.Keys(d.p.Dividing.Revisions)) {
		if division := d.p.Dividing.Find(index, w.Key); division != nil && division.Version == w.Version {
			own = append(own, division)
		} else if division != nil {
			others = append(others, division)
		}
	}
	if len(own) == 0 {
		own = others
	}
	var found, used *state.Division
	for _, division := range own {
		// The division of an earlier count is of use only while a cluster has that count.
		if found == nil || division.Replicas() == w.Replicas() || found.Replicas() != w.Replicas() || !d.inUse(found) {
			found = division
		}
		if d.inUse(division) {
			used = division
		}
	}
	if used != nil && found.Replicas() != w.Replicas() {
		return used
	}
	return found
}

// inUse reports whether some cluster has a revision with a division.
func (d *divider) inUse(division *state.Division) bool {
	return slices.ContainsFunc(d.clusters, func(c pickedCluster) bool {
		return c.target.Released() && slices.Contains(d.p.Dividing.Revisions[d.p.Variants[c.target.Variant].Revision], division.ID)
	})
}

// weigh closes the clusters without a weight. If none that stays has one, all are equal.
func (sp *split) weigh() {
	if sp.policy.Replicas.Division != placement.Weighted {
		return
	}
	weighted := slices.ContainsFunc(sp.slots, func(s slot) bool { return s.weight > 0 && s.manifest != "" && !s.leaving })
	sp.unweighted = !weighted && len(sp.policy.Replicas.Weights) > 0
	for i := range sp.slots {
		s := &sp.slots[i]
		if !weighted {
			s.weight = 1
		} else if s.weight == 0 {
			s.closed = cmp.Or(s.closed, noWeight)
			if sp.afresh {
				s.keeps = 0
			}
		}
	}
}

// division divides the workload, unless a division made in this round has the same replicas.
func (sp *split) division(id events.Digest, made []*state.Division) *state.Division {
	division := &state.Division{ID: id, Version: sp.w.Version}
	if sp.started {
		division.Started, division.Finished = sp.w.Digest, sp.finished
	}
	same := slices.IndexFunc(made, func(other *state.Division) bool {
		return other.Workload() == sp.w.Key && other.Replicas() == sp.w.Replicas() && !workload.IsJob(sp.w.Key)
	})
	if same >= 0 {
		division.Shortfall, division.Barred = made[same].Shortfall, made[same].Barred
		for i := range sp.slots {
			sp.slots[i].share = made[same].Share(sp.slots[i].Name)
		}
	} else {
		division.Shortfall = sp.divide()
		division.Barred = sp.names(func(s slot) bool { return s.barred && (s.share < s.had || s.keeps == s.had) })
	}
	division.Counts = sp.counts(division.Unplaced)
	return division
}

// divide sets each slot's share.
func (sp *split) divide() events.Shortfall {
	total, unit := sp.w.Replicas(), int32(1)
	if sp.w.Indivisible && total > 0 {
		unit, sp.least = total, 0
	}
	req := shares.Request{
		Workload: string(sp.w.Key), Division: sp.policy.Replicas.Division, Replicas: total / unit, MinPerCluster: sp.least,
		Clusters: make([]shares.Cluster, len(sp.slots)),
	}
	kept := sp.kept()
	mayGrow := sp.afresh || kept < int64(total) || slices.ContainsFunc(sp.slots, func(s slot) bool { return s.closed == "" && s.keeps < sp.least })
	// Nearly every decision finds that nothing has to move.
	if !mayGrow && kept == int64(total) {
		for i := range sp.slots {
			sp.slots[i].share = sp.slots[i].keeps
		}
		return sp.shortfall(0, nil)
	}
	for i, s := range sp.slots {
		has, most := s.keeps, s.keeps
		if sp.afresh && s.Reachable() {
			has = 0
		} else if sp.afresh && has > 0 && total < sp.before.Replicas() {
			// With the others starting from nothing, a silent cluster would keep all of a lower count.
			has = int32(int64(has) * int64(total) / int64(sp.before.Replicas()))
		}
		switch {
		case s.closed != "" || !mayGrow:
		case sp.policy.CountsRoom():
			most = max(most, sp.capacity(s))
		default:
			most = shares.Unlimited
		}
		c := shares.Cluster{Name: s.Name, Weight: s.weight, Has: has, Room: most - has, Silent: !s.Reachable()}
		if unit > 1 {
			c.Has, c.Room = min(has, 1), most/unit
		}
		req.Clusters[i] = c
	}
	unplaced := total
	for i, share := range shares.Divide(req) {
		sp.slots[i].share, unplaced = share*unit, unplaced-share*unit
	}
	if sp.started && sp.grows() {
		return sp.shortfall(unplaced, nil) // A Job leaves a cluster whole, or not at all.
	}
	// A cluster gives up only what another has taken.
	var unmoved []string
	for i := range sp.slots {
		if s := &sp.slots[i]; unplaced > 0 && s.share < s.had {
			back := min(unplaced, s.had-s.share)
			s.share, unplaced, unmoved = s.share+back, unplaced-back, append(unmoved, s.Name)
		}
	}
	return sp.shortfall(unplaced, unmoved)
}

// kept counts the replicas that need not move.
func (sp *split) kept() (n int64) {
	for _, s := range sp.slots {
		n += int64(s.keeps)
	}
	return n
}

// capacity returns how many replicas a cluster can run in all.
func (sp *split) capacity(s slot) int32 {
	running := int32(0)
	if sp.before != nil {
		running = sp.ledger.running(sp.p, s.Cluster, sp.before)
	} else if sp.p.Variants[s.target.Variant].DigestOf(sp.w.Key) != "" && s.target.Sized == "" && s.target.Up() {
		running = sp.w.Replicas() // It was not divided so far.
	}
	free := sp.ledger.free(s.Cluster, sp.w.Key).Fits(sp.reader.Pod(s.manifest))
	return int32(min(int64(free)+int64(running), shares.Unlimited))
}

func (sp *split) grows() bool {
	return slices.ContainsFunc(sp.slots, func(s slot) bool { return s.share > s.had })
}

func (sp *split) names(chosen func(slot) bool) (names []string) {
	for _, s := range sp.slots {
		if chosen(s) {
			names = append(names, s.Name)
		}
	}
	return names
}

func (sp *split) shortfall(unplaced int32, unmoved []string) events.Shortfall {
	short := events.Shortfall{Unplaced: unplaced}
	below := sp.names(func(s slot) bool { return s.closed == "" && s.share < sp.least })
	switch {
	case unplaced > 0:
		short.Why = fmt.Sprintf("no cluster can take %d of its %s (%s)", unplaced, prose.Count(int(sp.w.Replicas()), "replica"), sp.refusals())
	case len(unmoved) > 0 && sp.started:
		short.Why = fmt.Sprintf("it did not finish on %s, and no other cluster can take that part (%s)", prose.First(3, unmoved), sp.refusals())
	case len(unmoved) > 0:
		short.Why = fmt.Sprintf("replicas stay on %s, since no other cluster can take them (%s)", prose.First(3, unmoved), sp.refusals())
	case len(below) > 0 && sp.w.Replicas() > 0:
		short.Why = fmt.Sprintf("minPerCluster is not met on %s, for lack of replicas or of room", prose.First(3, below))
	case sp.unweighted && len(sp.slots) > 0:
		short.Why = "no weight above 0 selects a cluster that can have it, so all count as equal"
	}
	return short
}

// refusals counts the clusters by why they take no more.
func (sp *split) refusals() string {
	reasons := map[string]int{}
	for _, s := range sp.slots {
		reasons[cmp.Or(s.closed, noRoom)]++
	}
	var parts []string
	for _, refusal := range Count(reasons) {
		parts = append(parts, prose.Count(refusal.Count, "cluster")+": "+refusal.Reason)
	}
	return cmp.Or(strings.Join(parts, "; "), "none is picked")
}
