package state

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// Assignment returns what a placement has released to a cluster, if anything.
func (s *State) Assignment(id events.PlacementID, cluster string) (events.Assignment, bool) {
	p := s.Placements[id]
	if p == nil || p.Targets[cluster] == nil || !p.Targets[cluster].Released() {
		return events.Assignment{}, false
	}
	target := p.Targets[cluster]
	variant := p.Variants[target.Variant]
	objects := variant.Objects()
	return events.Assignment{
		Placement: id, Release: target.Release, Revision: variant.Revision,
		Objects: objects, Digest: events.SumRefs(objects), Settings: *p.Settings,
	}, true
}

// Withdrawal returns a placement's unfinished withdrawal from a cluster, if any.
func (s *State) Withdrawal(id events.PlacementID, cluster string) (events.Withdrawal, bool) {
	leftover := s.Leftovers[id][cluster]
	if leftover == nil {
		return events.Withdrawal{}, false
	}
	return events.Withdrawal{Placement: id, Release: leftover.Release, Abandon: leftover.Abandon}, true
}

// Claimed reports whether a placement other than owner brings an object to a
// cluster, or may once it is decided. Pruning the object first would recreate it.
func (s *State) Claimed(owner events.PlacementID, cluster string, key events.Key) bool {
	ids := s.MaySelect(key)
	if s.Objects[key] == nil {
		// Only an envelope can bring an object that is not on the hub.
		ids = s.envelopeSelectors(key)
	}
	for _, id := range ids {
		if id != owner && s.claims(s.Placements[id], cluster, key) {
			return true
		}
	}
	return false
}

func (s *State) envelopeSelectors(key events.Key) (ids []events.PlacementID) {
	if key.Namespace() != "" {
		return s.MaySelect(key)
	}
	for envelope := range s.byKind["ClusterResourceEnvelope."+placement.Group] {
		ids = append(ids, s.MaySelect(envelope)...)
	}
	return ids
}

func (s *State) claims(p *Placement, cluster string, key events.Key) bool {
	target := p.Targets[cluster]
	if !p.SchedulePending() && (target == nil || !target.Scheduled()) {
		return false
	}
	if p.Selection.Pending() {
		return true
	}
	newest := p.Newest()
	if newest == nil {
		return false
	}
	if variant := p.Variants[newest.Rendered[cluster]]; variant != nil && slices.Contains(variant.Dropped, key) {
		return false
	}
	_, selected := newest.Find(key)
	// Once the member has reported on the newest revision, it knows the claim.
	known := target != nil && target.Outcome != nil && target.Variant == newest.Rendered[cluster]
	return selected && !known
}
