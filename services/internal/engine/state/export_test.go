package state

// Edits is what tells a Copier that a placement has changed.
func (p *Placement) Edits() uint64 { return p.edits }
