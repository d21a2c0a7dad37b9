package inventory

import "github.com/pennant-fleet/pennant/events"

// Wanted returns the manifests that are to be applied for the keys that match.
func (inv *Inventory) Wanted(matches func(events.Key) bool) (manifests []*events.Manifest) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for key, o := range inv.objects {
		if matches(key) && o.wanted() {
			c, _ := o.claims.Of(o.record.Owner)
			manifests = append(manifests, c.Manifest)
		}
	}
	return manifests
}
