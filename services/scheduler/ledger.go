package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/room"
	"github.com/pennant-fleet/pennant/services/internal/kube/workload"
)

// promiseLasts is how long after a member's report its new pods may be missing from the room that it has reported.
const promiseLasts = 30 * time.Second

// ledger knows the room on each cluster, less what has been promised and does not show in its reports yet.
type ledger struct {
	d *divider
	// others are the placements that may have been promised room. They are found when first needed.
	others []promisee
	// left holds each cluster's room after those.
	left map[string]*remainder
	// own holds the newest division of each of this placement's workloads, by key, and noted those made in this round.
	own   []*state.Division
	noted map[events.Key]bool
	// deducted is set once a promise has been taken off some room.
	deducted bool
}

// remainder is a cluster's room after this placement's first workloads too, up to the key last.
// Workloads are divided in the order of their keys, so each is taken off only once.
type remainder struct {
	*room.Cluster
	last events.Key
}

// promisee is a placement with its divisions or, if it has none, with its workloads.
type promisee struct {
	*state.Placement
	divisions []*state.Division
	whole     []workload.Workload
}

func newLedger(d *divider) *ledger {
	l := &ledger{d: d, noted: map[events.Key]bool{}}
	if newest := d.p.Newest(); newest != nil {
		for _, division := range newestDivisions(d.p) {
			if newest.MayHold(division.Workload()) {
				l.own = append(l.own, division)
			}
		}
	}
	return l
}

func newestDivisions(p *state.Placement) []*state.Division {
	newest := 0
	for index := range p.Dividing.Revisions {
		newest = max(newest, index)
	}
	return p.Dividing.Of(newest)
}

// note takes a division of this round into account. The first of each workload counts.
func (l *ledger) note(division *state.Division) {
	if key := division.Workload(); !l.noted[key] {
		l.noted[key] = true
		if i, found := l.find(key); found {
			l.own[i] = division
		} else {
			l.own = slices.Insert(l.own, i, division)
		}
	}
}

func (l *ledger) find(key events.Key) (int, bool) {
	return slices.BinarySearchFunc(l.own, key, func(d *state.Division, key events.Key) int { return cmp.Compare(d.Workload(), key) })
}

// free returns the room that a cluster has for one of this placement's workloads.
func (l *ledger) free(c *state.Cluster, key events.Key) *room.Cluster {
	if l.left == nil {
		l.left = map[string]*remainder{}
		l.findOthers()
	}
	left := l.left[c.Name]
	if left == nil || left.last >= key {
		left = &remainder{Cluster: room.Of(&c.Facts)}
		for _, other := range l.others {
			l.deductAll(left.Cluster, c, other)
		}
		l.left[c.Name] = left
	}
	at, _ := l.find(key)
	for _, earlier := range l.own[:at] {
		if earlier.Workload() > left.last {
			l.deductShare(left.Cluster, c, l.d.p, earlier)
			left.last = earlier.Workload()
		}
	}
	free := left.Clone()
	for _, later := range l.own[at:] {
		if later.Workload() != key {
			l.deductShare(free, c, l.d.p, later)
		}
	}
	return free
}

func (l *ledger) findOthers() {
	for _, id := range state.SortedKeys(l.d.s.Placements) {
		switch p := l.d.s.Placements[id]; {
		case p == l.d.p || p.Newest() == nil:
		case p.Divides():
			l.others = append(l.others, promisee{Placement: p, divisions: newestDivisions(p)})
		case l.d.now.Before(p.Schedule.Time.Add(promiseLasts)):
			l.others = append(l.others, promisee{Placement: p, whole: l.d.reader.Find(p.Newest().Objects)})
		}
	}
}

func (l *ledger) deductAll(free *room.Cluster, c *state.Cluster, other promisee) {
	t := other.Targets[c.Name]
	if t == nil || !t.Scheduled() {
		return
	}
	for _, division := range other.divisions {
		l.deductShare(free, c, other.Placement, division)
	}
	// A placement that is not divided has been promised room on a cluster that it has just picked.
	if l.d.now.Before(t.Picked.Add(promiseLasts)) && !l.shows(c, t) {
		for _, w := range other.whole {
			l.deduct(free, c, other.Placement, w.Key, w.Replicas())
		}
	}
}

func (l *ledger) deductShare(free *room.Cluster, c *state.Cluster, p *state.Placement, division *state.Division) {
	share := division.Share(c.Name)
	if l.lapsed(p) {
		share = min(share, p.Sent(c.Name, division))
	}
	if share > 0 {
		l.deduct(free, c, p, division.Workload(), share-l.running(p, c, division))
	}
}

// lapsed reports whether the shares that a placement has yet to release no longer keep room from this one.
// Otherwise a tenant could hold all of a shared cluster, whatever its quota, by never releasing them.
func (l *ledger) lapsed(p *state.Placement) bool {
	return p.ID.Namespace() != l.d.p.ID.Namespace() && p.Tenancy != nil && p.Tenancy.All && !l.d.now.Before(p.Dividing.Time.Add(promiseLasts))
}

func (l *ledger) deduct(free *room.Cluster, c *state.Cluster, p *state.Placement, key events.Key, pods int32) {
	if pods <= 0 {
		return
	}
	ref, _ := p.Newest().Find(key)
	if variant := variantOf(p, p.Newest(), c.Name); variant != nil {
		ref.Digest = variant.DigestOf(key)
	}
	if ref.Digest != "" {
		free.Take(l.d.reader.Pod(ref.Digest), pods)
		l.deducted = true
	}
}

// running returns how many of a workload's replicas the room that a cluster has reported allows for.
func (l *ledger) running(p *state.Placement, c *state.Cluster, division *state.Division) int32 {
	t, sent := p.Targets[c.Name], p.Sent(c.Name, division)
	if sent == 0 {
		return 0
	}
	if grown := t.Growth()[division.Workload()]; grown > 0 && !l.shows(c, t) {
		l.deducted = true
		return sent - grown
	}
	return sent
}

// shows reports whether the pods of a target's last release are in the room that its cluster has reported.
func (l *ledger) shows(c *state.Cluster, t *state.Target) bool {
	return t.Outcome != nil && (t.Up() && c.Observed.After(t.Since) || !l.d.now.Before(t.Since.Add(promiseLasts)))
}
