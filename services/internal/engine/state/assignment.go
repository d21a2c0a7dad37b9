package state

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
)

// Assignment returns what a placement has released to a cluster, if anything.
func (s *State) Assignment(id events.PlacementID, cluster string) (events.Assignment, bool) {
	p := s.Placements[id]
	if p == nil || p.Targets[cluster] == nil || !p.Targets[cluster].Released() {
		return events.Assignment{}, false
	}
	target := p.Targets[cluster]
	variant := p.SentVariant(target)
	objects := variant.Objects()
	return events.Assignment{
		Placement: id, Release: target.Release, Revision: variant.Revision,
		Objects: objects, Digest: events.SumRefs(objects), Settings: p.sentSettings(target),
	}, true
}

// Withdrawal returns a placement's unfinished withdrawal from a cluster, if one has been sent.
func (s *State) Withdrawal(id events.PlacementID, cluster string) (events.Withdrawal, bool) {
	leftover := s.Leftovers[id][cluster]
	if leftover == nil || leftover.Deferred {
		return events.Withdrawal{}, false
	}
	return events.Withdrawal{Placement: id, Release: leftover.Release, Abandon: leftover.Abandon}, true
}

// DigestOf returns "" if the variant is nil or lacks the object.
func (v *Variant) DigestOf(key events.Key) events.Digest {
	if v == nil || slices.Contains(v.Dropped, key) {
		return ""
	}
	ref, replaced := findRef(v.Replaced, key)
	if !replaced {
		ref, _ = findRef(v.base, key)
	}
	return ref.Digest
}

// ReleasedManifest returns the manifest of an object as a placement has released it to a cluster, or nil.
func (s *State) ReleasedManifest(id events.PlacementID, cluster string, key events.Key) *events.Manifest {
	target := s.ReleasedTo(id, cluster)
	if target == nil {
		return nil
	}
	return s.Manifest(s.Placements[id].SentVariant(target).DigestOf(key))
}
