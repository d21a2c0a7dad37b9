package members

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// claimed reports whether a placement brings an object that owner has let go back
// to a cluster, or may once it is decided. Pruning it first would recreate it.
func claimed(s *state.State, owner events.PlacementID, cluster string, key events.Key) bool {
	ids := s.MaySelect(key)
	if s.Objects[key] == nil {
		// Only an envelope can bring an object that is not on the hub.
		ids = envelopeSelectors(s, key)
	}
	// A bundle can bring any object, whether or not the hub has one of that name.
	for _, bundle := range s.OfKind(pennant.KindClusterBundle + "." + pennant.Group) {
		ids = append(ids, s.MaySelect(bundle)...)
	}
	for _, id := range ids {
		if placementClaims(s, s.Placements[id], cluster, key, id == owner) {
			return true
		}
	}
	return false
}

func envelopeSelectors(s *state.State, key events.Key) (ids []events.PlacementID) {
	if key.Namespace() != "" {
		return s.MaySelect(key)
	}
	for _, envelope := range s.OfKind("ClusterResourceEnvelope." + placement.Group) {
		ids = append(ids, s.MaySelect(envelope)...)
	}
	return ids
}

func placementClaims(s *state.State, p *state.Placement, cluster string, key events.Key, letGo bool) bool {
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
	if newest.MayHold(key) && !selected {
		// A chart gives the object to some clusters, and this may be one of them.
		selected = p.Rendering.Pending() || p.Variants[newest.Rendered[cluster]].DigestOf(key) != ""
	}
	return selected && (!known || target.Variant != newest.Rendered[cluster])
}
