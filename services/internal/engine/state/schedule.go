package state

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// Schedule is the scheduler's last answer; the clusters are in Targets.
type Schedule struct {
	Generation  int64
	Policy      events.Digest
	PolicyIndex int
	Wanted      int
	Rejected    []events.Rejection `json:",omitempty"`
	// SilentMillis is as of Time, and never changed in place.
	SilentMillis map[string]int64 `json:",omitempty"`
	Time         time.Time
}

// Scheduled returns the names of the clusters that p is scheduled on, sorted.
func (p *Placement) Scheduled() []string {
	names := make([]string, 0, len(p.Targets))
	for name, target := range p.Targets {
		if target.Scheduled() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (s *Folding) schedule(p *Placement, d *events.Scheduled) bool {
	// A decision for an older spec could withdraw what the newer one wants.
	if d.Generation != p.Generation {
		return false
	}
	index := p.Schedule.PolicyIndex
	if p.Schedule.Policy != "" && p.Schedule.Policy != d.Policy {
		index++
	}
	p.Schedule = Schedule{
		Generation: d.Generation, Policy: d.Policy, PolicyIndex: index,
		Wanted: d.Wanted, Rejected: d.Rejected, SilentMillis: d.SilentMillis, Time: s.Event.Time,
	}
	if p.RebalancePending() {
		p.Rebalance.Picked = s.Event.Basis.Seq
	}
	for _, drop := range d.Removed {
		for _, name := range drop.Clusters {
			if target := p.Targets[name]; target != nil && target.Released() {
				dropped := *target
				dropped.Dropped = drop.Reason
				s.setTarget(p, name, dropped)
			} else if target != nil {
				s.removeTarget(p, name)
			}
		}
	}
	added := false
	for _, pick := range d.Picked {
		for _, name := range pick.Clusters {
			if c := s.Clusters[name]; c != nil {
				added = s.pickCluster(p, c, pick.Score) || added
			}
		}
	}
	if added {
		s.askRender(p)
	}
	s.Changed(p, ScheduleChanged)
	return true
}

// pickCluster reports whether the cluster was not scheduled before.
func (s *Folding) pickCluster(p *Placement, c *Cluster, score events.Score) bool {
	before, target := p.Targets[c.Name], Target{Picked: s.Event.Time}
	if before != nil {
		target = *before
	} else {
		s.onCluster.add(c.Name, p.ID)
	}
	target.Score, target.Dropped = score, ""
	s.setTarget(p, c.Name, target)
	return before == nil || !before.Scheduled()
}

// setTarget replaces a target. One event mostly gives many clusters the same, and they share it.
func (s *Folding) setTarget(p *Placement, cluster string, target Target) {
	if s.target == nil || *s.target != target {
		s.target = new(target)
	}
	s.Own(p)
	p.Targets[s.Clusters[cluster].Name] = s.target // one copy of each name
}

func (s *Folding) removeTarget(p *Placement, cluster string) {
	s.Own(p)
	delete(p.Targets, cluster)
	for _, revision := range p.Revisions {
		delete(revision.Rendered, cluster)
		delete(revision.Failures, cluster)
	}
	if s.Leftovers[p.ID][cluster] == nil {
		s.onCluster.remove(cluster, p.ID)
	}
}
