package inventory

import "github.com/pennant-fleet/pennant/events"

// ObjectsOf returns the keys of a placement's objects and hooks, with those that it is removing.
func (inv *Inventory) ObjectsOf(id events.PlacementID) map[events.Key]bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	keys := map[events.Key]bool{}
	p := inv.placements[id]
	if p == nil {
		return keys
	}
	for key := range p.keys() {
		keys[key] = true
	}
	for _, ref := range p.objects() {
		keys[ref.Key] = true
	}
	for _, unit := range p.Units {
		for key := range unit.Made {
			keys[key] = true
		}
	}
	return keys
}
