package inventory

import "github.com/pennant-fleet/pennant/events"

// takeDisposals replaces the open orders about kept objects. They are not stored,
// since the hub repeats them in every update for as long as they hold.
func (inv *Inventory) takeDisposals(orders []events.DisposalOrder) {
	before := inv.disposals
	inv.disposals = map[events.Key]events.DisposalOrder{}
	for _, order := range orders {
		for _, key := range order.Keys {
			if o := inv.objects[key]; o != nil && o.record.Owner == order.Placement {
				inv.disposals[key] = order
			}
		}
	}
	for key, order := range inv.disposals {
		if before[key].Seq != order.Seq {
			inv.removeAnew(order.Placement, key)
		}
	}
}

// disposal returns the order that holds for an object, or the zero value.
func (inv *Inventory) disposal(o *object) events.DisposalOrder {
	order, owner := inv.disposals[o.key], inv.placements[o.record.Owner]
	if owner == nil || order.Placement != owner.id || order.Release != owner.release() || order.Seq == o.record.Declined {
		return events.DisposalOrder{}
	}
	return order
}

// AnyStays reports whether a recorded object for which inside is true is here to
// stay: it is wanted, or it is kept and nobody has ordered its deletion.
func (inv *Inventory) AnyStays(inside func(events.Key) bool) bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for key, o := range inv.objects {
		if inside(key) && (o.wanted() || o.record.Retained && inv.disposal(o).Disposal != events.DisposalDelete) {
			return true
		}
	}
	return false
}
