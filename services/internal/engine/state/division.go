package state

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
)

// Dividing is the scheduler's last answer on a placement's shares. The fold
// replaces the maps and slices in it and never changes them in place.
type Dividing struct {
	Question
	// Seq is the last event that changed a share.
	Seq    uint64        `json:",omitempty"`
	Policy events.Digest `json:",omitempty"`
	// Revisions names the divisions of each revision that clusters have or are about to get.
	Revisions map[int][]events.Digest     `json:",omitempty"`
	Divisions map[events.Digest]*Division `json:",omitempty"`
	// Relieved lists, sorted, the silent clusters whose shares were to move.
	Relieved []string `json:",omitempty"`
}

// Division is one workload's replicas over the clusters.
type Division struct {
	ID events.Digest
	// Counts begins with the replicas.
	Counts []DividedCount
	events.Shortfall
	Barred   []string      `json:",omitempty"`
	Version  events.Digest `json:",omitempty"`
	Started  events.Digest `json:",omitempty"`
	Finished []string      `json:",omitempty"`
}

// DividedCount is one number, with the share of each cluster that has more than 0.
type DividedCount struct {
	events.Counted
	Total  int32
	Shares map[string]int32 `json:",omitempty"`
}

// Workload returns the object whose replicas are divided.
func (d *Division) Workload() events.Key { return d.Counts[0].Object }

// Replicas returns the workload's whole count.
func (d *Division) Replicas() int32 { return d.Counts[0].Total }

// Share returns how many of the replicas a cluster should have.
func (d *Division) Share(cluster string) int32 { return d.Counts[0].Shares[cluster] }

// HasFinished reports whether a cluster's part of a Job is done. Finished is sorted.
func (d *Division) HasFinished(cluster string) bool {
	_, found := slices.BinarySearch(d.Finished, cluster)
	return found
}

// Of returns the divisions of a revision's workloads.
func (d *Dividing) Of(revision int) []*Division {
	divisions := make([]*Division, len(d.Revisions[revision]))
	for i, id := range d.Revisions[revision] {
		divisions[i] = d.Divisions[id]
	}
	return divisions
}

// Find returns the division of one workload of a revision, or nil.
func (d *Dividing) Find(revision int, workload events.Key) *Division {
	for _, id := range d.Revisions[revision] {
		if d.Divisions[id].Workload() == workload {
			return d.Divisions[id]
		}
	}
	return nil
}

// Rebalance is the latest request to pick and divide afresh.
type Rebalance struct {
	Seq uint64
	// ByUser is the latest request that a user made.
	ByUser uint64 `json:",omitempty"`
	// Picked is the basis of the schedule that last answered a request.
	Picked uint64 `json:",omitempty"`
}

// RebalancePending reports whether the scheduler has yet to pick clusters for a rebalance.
func (p *Placement) RebalancePending() bool { return p.Rebalance.Seq > p.Rebalance.Picked }

// Divides reports whether the placement's replicas are divided, or were until the scheduler answers an edit.
func (p *Placement) Divides() bool { return p.Spec.Policy.Divides() || p.Dividing.Policy != "" }

// askDivision makes a placement pending after a change that may bear on its shares.
func (s *Folding) askDivision(p *Placement, aspect Aspect) {
	if d, ok := s.Event.Data.(*events.Scheduled); ok && len(d.Picked)+len(d.Removed) == 0 {
		return
	}
	if aspect.Has(SpecChanged|LivenessChanged|ScheduleChanged|RenderAnswered) && p.Divides() {
		p.Dividing.ask(s.Event)
	}
}

// Divide folds the scheduler's decision on shares. It reports false if that builds on a division which is gone.
func (s *Folding) Divide(p *Placement, d *events.Divided) bool {
	changed := map[events.Digest]*Division{}
	for _, division := range d.Divisions {
		changed[division.ID] = s.indexDivision(division)
	}
	next := Dividing{Question: p.Dividing.Question, Seq: p.Dividing.Seq, Policy: d.Policy, Relieved: d.Relieved}
	for _, revision := range d.Revisions {
		Put(&next.Revisions, revision.Index, revision.Divisions)
		for _, id := range revision.Divisions {
			division := changed[id]
			if division == nil {
				division = p.Dividing.Divisions[id]
			}
			if division == nil {
				return false
			}
			Put(&next.Divisions, id, division)
		}
	}
	if len(changed) > 0 {
		next.Seq = s.Event.Seq
	}
	next.answer(s.Event)
	p.Dividing = next
	s.Changed(p, SharesChanged)
	return true
}

func (s *State) indexDivision(d events.Division) *Division {
	division := &Division{ID: d.ID, Shortfall: d.Shortfall, Barred: d.Barred, Version: d.Version, Started: d.Started, Finished: d.Finished}
	for _, count := range d.Counts {
		indexed := DividedCount{Counted: count.Counted, Total: count.Total}
		for _, share := range count.Shares {
			for _, name := range share.Clusters {
				if c := s.Clusters[name]; c != nil {
					name = c.Name // one copy of each name
				}
				Put(&indexed.Shares, name, share.Count)
			}
		}
		division.Counts = append(division.Counts, indexed)
	}
	return division
}

// Event returns the division as an event holds it.
func (d *Division) Event() events.Division {
	division := events.Division{ID: d.ID, Shortfall: d.Shortfall, Barred: d.Barred, Version: d.Version, Started: d.Started, Finished: d.Finished}
	for _, count := range d.Counts {
		byCount := map[int32][]string{}
		for name, share := range count.Shares {
			byCount[share] = append(byCount[share], name)
		}
		listed := events.DividedCount{Counted: count.Counted, Total: count.Total}
		for share, clusters := range byCount {
			slices.Sort(clusters)
			listed.Shares = append(listed.Shares, events.Share{Count: share, Clusters: clusters})
		}
		slices.SortFunc(listed.Shares, func(a, b events.Share) int { return int(b.Count - a.Count) })
		division.Counts = append(division.Counts, listed)
	}
	return division
}

func (s *Folding) requestRebalance(p *Placement, d *events.RebalanceRequested) bool {
	p.Rebalance.Seq = s.Event.Seq
	if len(d.Arrived) == 0 {
		p.Rebalance.ByUser = s.Event.Seq
	}
	s.Changed(p, ScheduleChanged)
	return true
}
