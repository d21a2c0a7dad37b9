package events

import (
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/internal/prose"
)

func init() { register[DisposalOrdered]() }

// Disposal is a user's decision about an object that a member has kept.
type Disposal string

// The disposals.
const (
	// DisposalDelete deletes the object with all that it holds.
	DisposalDelete Disposal = "Delete"
	// DisposalForget leaves the object on the member for good, without the agent's marks.
	DisposalForget Disposal = "Forget"
)

// OnlyKept reports whether o, which may be nil, lists kept objects and no other problem.
func (o *Outcome) OnlyKept() bool {
	return o != nil && len(o.Problems) > 0 && !slices.ContainsFunc(o.Problems, func(p Problem) bool { return !p.Kept() })
}

// DisposalOrder tells an agent what to do with objects that it has kept.
type DisposalOrder struct {
	// Seq is the sequence of the request.
	Seq       uint64      `json:"seq"`
	Placement PlacementID `json:"placement"`
	// Release is the release or withdrawal under which the objects were kept. Any later one voids the order.
	Release  uint64   `json:"release"`
	Disposal Disposal `json:"disposal"`
	Keys     []Key    `json:"keys"`
}

// DisposalOrdered records a user's decision about objects that members have kept of one placement.
type DisposalOrdered struct {
	Placement PlacementID `json:"placement"`
	Disposal  Disposal    `json:"disposal"`
	Groups    []KeptGroup `json:"groups"`
}

// KeptGroup names objects that each of some clusters has kept under one release or withdrawal.
type KeptGroup struct {
	Release  uint64   `json:"release"`
	Keys     []Key    `json:"keys"`
	Clusters []string `json:"clusters"`
}

// EventType implements Data.
func (*DisposalOrdered) EventType() string { return "dev.pennant.disposal.ordered.v1" }

// FeatureLevel implements Leveled.
func (*DisposalOrdered) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (d *DisposalOrdered) Scope() Scope {
	scope := Scope{Placements: []PlacementID{d.Placement}}
	for _, group := range d.Groups {
		scope.Clusters = append(scope.Clusters, group.Clusters...)
	}
	return scope
}

// Summary implements Logged.
func (d *DisposalOrdered) Summary() string {
	objects, verb := 0, "deleted"
	for _, group := range d.Groups {
		objects += len(group.Keys) * len(group.Clusters)
	}
	if d.Disposal == DisposalForget {
		verb = "forgotten"
	}
	return fmt.Sprintf("%s: %s on %s to be %s", d.Placement, prose.Count(objects, "kept object"), someOf(d.Scope().Clusters), verb)
}
