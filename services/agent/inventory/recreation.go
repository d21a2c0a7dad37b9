package inventory

import "github.com/pennant-fleet/pennant/events"

// Recreation remembers that a manifest had its object replaced. Going back needs a
// replacement too, and the earlier manifest lacks the annotation that allows one.
type Recreation struct {
	// Before is the manifest that the object had until then.
	Before events.Digest `json:"before,omitempty"`
	// Revision is the owner's revision that replaced it.
	Revision int `json:"revision,omitempty"`
}

// Revision returns the revision of the placement that owns the object.
func (t *Turn) Revision() int {
	t.inv.mu.Lock()
	defer t.inv.mu.Unlock()
	if p := t.inv.placements[t.Record.Owner]; p != nil && p.Assignment != nil {
		return p.Assignment.Revision
	}
	return 0
}

// UndoesRecreation reports whether a manifest takes the object back to before it was
// replaced, by a rollback or because the earlier manifest was written again.
func (t *Turn) UndoesRecreation(digest events.Digest) bool {
	last := t.Record.Recreated
	return last.Before != "" && (digest == last.Before || t.Revision() < last.Revision)
}
