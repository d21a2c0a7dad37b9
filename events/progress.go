package events

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/pennant-fleet/pennant/internal/prose"
)

func init() { register[Progressed]() }

// Progressed carries members' reports, grouped so that one entry serves every
// cluster that said the same.
type Progressed struct {
	Entries []Progress `json:"entries"`
}

// Bare reports whether an outcome says nothing but its phase, as most do.
func (o *Outcome) Bare() bool {
	rest := *o
	rest.Phase = ""
	return reflect.ValueOf(&rest).Elem().IsZero()
}

// Progress is one outcome of one release. The fold ignores it for a cluster
// that has since been given another release.
type Progress struct {
	Placement PlacementID `json:"placement"`
	// Release is the sequence of the event that released or withdrew.
	Release  uint64   `json:"release"`
	Outcome  Outcome  `json:"outcome"`
	Clusters []string `json:"clusters"`
}

// EventType implements Data.
func (*Progressed) EventType() string { return "dev.pennant.progressed.v1" }

// FeatureLevel implements Leveled.
func (d *Progressed) FeatureLevel() int {
	return level2If(slices.ContainsFunc(d.Entries, func(p Progress) bool {
		return len(p.Outcome.Warnings) > 0 || p.Outcome.Held || slices.ContainsFunc(p.Outcome.Problems, func(p Problem) bool { return p.Replicas != Replicas{} })
	}))
}

// Scope implements Logged.
func (d *Progressed) Scope() (scope Scope) {
	for _, entry := range d.Entries {
		scope.Placements = append(scope.Placements, entry.Placement)
		scope.Clusters = append(scope.Clusters, entry.Clusters...)
	}
	return scope
}

// Summary implements Logged.
func (d *Progressed) Summary() string {
	if len(d.Entries) == 0 {
		return "no progress"
	}
	first := d.Entries[0]
	text := fmt.Sprintf("%s: %s on %s", first.Placement, first.Outcome.Phase, prose.Count(len(first.Clusters), "cluster"))
	if len(d.Entries) > 1 {
		text += ", and " + prose.Count(len(d.Entries)-1, "more report")
	}
	return text
}
