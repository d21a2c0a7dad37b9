package events

import "fmt"

func init() {
	register[RemovalHeld]()
	register[RevisionProven]()
}

// RemovalHeld is the rollout service's verdict on whether a change removes so
// much of a placement that a user must confirm it.
type RemovalHeld struct {
	PlacementRef
	// Of is how many clusters had the placement when the removal was held, or 0
	// once it is held no longer.
	Of int `json:"of"`
}

// EventType implements Data.
func (*RemovalHeld) EventType() string { return "dev.pennant.removal.held.v1" }

// FeatureLevel implements Leveled.
func (*RemovalHeld) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (d *RemovalHeld) Scope() Scope { return d.scope(nil) }

// Summary implements Logged.
func (d *RemovalHeld) Summary() string {
	if d.Of == 0 {
		return fmt.Sprintf("%s: no removal is held any more", d.Placement)
	}
	return fmt.Sprintf("%s: a mass removal is held", d.Placement)
}

// RevisionProven is the rollout service's verdict that a revision is good, which
// makes it the one to which a rollback returns.
type RevisionProven struct {
	PlacementRef
	Revision int `json:"revision"`
}

// EventType implements Data.
func (*RevisionProven) EventType() string { return "dev.pennant.revision.proven.v1" }

// FeatureLevel implements Leveled.
func (*RevisionProven) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (d *RevisionProven) Scope() Scope { return d.scope(nil) }

// Summary implements Logged.
func (d *RevisionProven) Summary() string {
	return fmt.Sprintf("%s: revision %d is good", d.Placement, d.Revision)
}
