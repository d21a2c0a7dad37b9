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

// Claimed reports whether a placement brings an object that owner has let go back
// to a cluster, or may once it is decided. Pruning it first would recreate it.
func (s *State) Claimed(owner events.PlacementID, cluster string, key events.Key) bool {
	ids := s.MaySelect(key)
	if s.Objects[key] == nil {
		// Only an envelope can bring an object that is not on the hub.
		ids = s.envelopeSelectors(key)
	}
	for _, id := range ids {
		if s.claims(s.Placements[id], cluster, key, id == owner) {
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

func (s *State) claims(p *Placement, cluster string, key events.Key, letGo bool) bool {
	target := p.Targets[cluster]
	if !p.SchedulePending() && (target == nil || !target.Scheduled()) {
		return false
	}
	// A member that has reported on a release knows its claims, unless it refused it.
	known := target != nil && target.Outcome != nil && target.Phase() != events.PhaseRefused
	if p.Selection.Pending() || !known && s.ReleasedManifest(p.ID, cluster, key) != nil {
		return true
	}
	newest := p.Newest()
	// An older revision that is released after the newest was cut is a rollback, and prunes.
	if newest == nil || letGo && target != nil && target.Release > newest.Seq {
		return false
	}
	if variant := p.Variants[newest.Rendered[cluster]]; variant != nil && slices.Contains(variant.Dropped, key) {
		return false
	}
	_, selected := newest.Find(key)
	return selected && (!known || target.Variant != newest.Rendered[cluster])
}

// Agreed returns the manifest of an object that two placements are both rolling
// out to a cluster, or "" if they differ. Neither may be Pending. What a staged
// run has yet to give the owner, the other placement must not bring either.
func (s *State) Agreed(owner, other events.PlacementID, cluster string, key events.Key) events.Digest {
	digest := s.heading(owner, cluster, key)
	if digest == "" || digest != s.heading(other, cluster, key) {
		return ""
	}
	if released := s.ReleasedManifest(owner, cluster, key); s.Placements[owner].External() && (released == nil || released.Digest != digest) {
		return ""
	}
	return digest
}

// heading returns an object's manifest in a placement's newest revision, unless that is rolled back.
func (s *State) heading(id events.PlacementID, cluster string, key events.Key) events.Digest {
	p := s.Placements[id]
	if p == nil || p.Newest() == nil || s.Rollouts.Of(id).Rollback != nil {
		return ""
	}
	return p.Variants[p.Newest().Rendered[cluster]].digestOf(key)
}

// digestOf returns "" if the variant is nil or lacks the object.
func (v *Variant) digestOf(key events.Key) events.Digest {
	if v == nil || slices.Contains(v.Dropped, key) {
		return ""
	}
	ref, replaced := findRef(v.Replaced, key)
	if !replaced {
		ref, _ = findRef(v.base, key)
	}
	return ref.Digest
}
