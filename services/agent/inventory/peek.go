package inventory

// Peek returns a turn that shows what is recorded of an object, as if a placement
// had just claimed it. It is for a dry run, and nothing may be changed through it.
func (inv *Inventory) Peek(claim Claim) *Turn {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	t := &Turn{Key: claim.Manifest.Key, Claims: Claims{claim}}
	if o := inv.objects[t.Key]; o != nil {
		t.Record, t.Previous = o.record, o.applied
	}
	return t
}
