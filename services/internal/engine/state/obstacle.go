package state

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
)

// WindowKind is the group and kind of maintenance windows and freezes.
const WindowKind = pennant.KindMaintenanceWindow + "." + pennant.Group

// touchWaiting gives a new resourceVersion to the placements, and their runs,
// whose status may name as its obstacle something that the event changed.
func (v *Rollouts) touchWaiting(s *State, e *events.Event) {
	var ids []events.PlacementID
	if len(v.Dependents) > 0 {
		for key := range s.touched {
			if id, ok := key.Placement(); ok {
				ids = append(ids, v.Dependents[id]...)
			}
		}
	}
	if change, ok := s.objectWritten(e); ok {
		if change.Key.GroupKind() == WindowKind {
			ids = SortedKeys(s.Placements)
		} else if cluster, ok := change.Key.Cluster(); ok && len(s.byKind[WindowKind]) > 0 {
			ids = append(ids, s.PlacementsOn(cluster)...)
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if p, r := s.Placements[id], v.Of(id); p != nil && (r.Active != "" || r.Rollback != nil || p.Behind()) {
			s.touch(p.key)
			s.touch(r.Active)
		}
	}
}

// Behind reports whether a cluster lacks the newest rendering, or has yet to be withdrawn from.
func (p *Placement) Behind() bool {
	newest := p.Newest()
	for name, t := range p.Targets {
		if newest == nil || !t.Scheduled() || t.Variant != newest.Rendered[name] {
			return true
		}
	}
	return false
}
