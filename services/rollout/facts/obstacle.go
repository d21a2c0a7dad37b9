package facts

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
)

// touchWaiting gives a new resourceVersion to the placements, and their runs,
// whose status may name as its obstacle something that the event changed.
func (v *Rollouts) touchWaiting(s *state.Folding) {
	var ids []events.PlacementID
	if len(v.Dependents) > 0 {
		for key := range s.Touched() {
			if id, ok := key.Placement(); ok {
				ids = append(ids, v.Dependents[id]...)
			}
		}
	}
	if change, ok := s.ObjectWritten(); ok {
		if change.Key.GroupKind() == window.Kind {
			ids = state.SortedKeys(s.Placements)
		} else if cluster, ok := change.Key.Cluster(); ok && len(s.OfKind(window.Kind)) > 0 {
			ids = append(ids, s.PlacementsOn(cluster)...)
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if p, r := s.Placements[id], v.For(id); p != nil && (r.Active != "" || r.Rollback != nil || p.Behind()) {
			s.Touch(p.ID.Key())
			s.Touch(r.Active)
		}
	}
}
