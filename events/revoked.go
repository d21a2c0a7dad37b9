package events

import "fmt"

func init() { register[RevisionRevoked]() }

// RevisionRevoked takes back the verdict that a revision is good, since it failed
// soon afterwards. Rollbacks return to the good revision before it.
type RevisionRevoked struct {
	PlacementRef
	Revision int    `json:"revision"`
	Reason   string `json:"reason"`
}

// EventType implements Data.
func (*RevisionRevoked) EventType() string { return "dev.pennant.revision.revoked.v1" }

// FeatureLevel implements Leveled.
func (*RevisionRevoked) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (d *RevisionRevoked) Scope() Scope { return d.scope(nil) }

// Summary implements Logged.
func (d *RevisionRevoked) Summary() string {
	return withReason(fmt.Sprintf("%s: revision %d is not good after all", d.Placement, d.Revision), d.Reason)
}
