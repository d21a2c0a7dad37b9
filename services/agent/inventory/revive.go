package inventory

import "k8s.io/apimachinery/pkg/util/sets"

// maxDeleted bounds how many deletions an agent remembers.
const maxDeleted = 20_000

// Deleted notes that the agent has deleted the turn's object.
func (t *Turn) Deleted() {
	t.inv.mu.Lock()
	defer t.inv.mu.Unlock()
	t.inv.deleted = append(t.inv.deleted, t.Record.UID)
	t.inv.deleted = t.inv.deleted[max(0, len(t.inv.deleted)-maxDeleted):]
}

// Revive takes an earlier state that the member turned out to hold, as after a
// restore from a backup. The objects in it that this process has deleted may be
// back too, so they go on the record again and are removed once more. Any other
// object that the inventory has forgotten may have been left on purpose.
func (inv *Inventory) Revive(earlier State) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	deleted := sets.New(inv.deleted...)
	for key, r := range earlier.Objects {
		if r == nil || !deleted.Has(r.UID) || inv.placements[r.Owner] == nil {
			continue
		}
		if o := inv.object(key); o.record.Owner == "" {
			o.applied = earlier.Manifests[r.Digest]
			inv.reclaim(o, r.Owner, func() { o.record = r.loaded() })
			inv.advance(inv.placements[r.Owner])
		}
	}
}
