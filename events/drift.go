package events

import (
	"slices"

	"github.com/pennant-fleet/pennant/internal/prose"
)

func init() { register[DifferencesObserved]() }

// DifferenceState says what an agent did about a difference.
type DifferenceState string

// The states of a difference.
const (
	// DifferenceRepaired means that the manifest was applied again.
	DifferenceRepaired DifferenceState = "Repaired"
	// DifferenceHeld means that the apply strategy says to leave it.
	DifferenceHeld DifferenceState = "Held"
	// DifferenceContested means that another controller keeps undoing repairs.
	DifferenceContested DifferenceState = "Contested"
	// DifferenceGone means that a held or contested object matches again.
	DifferenceGone DifferenceState = "Gone"
)

// Difference is an agent's finding that a placed object changed.
type Difference struct {
	Placement PlacementID     `json:"placement"`
	Object    ObjectDiff      `json:"object"`
	State     DifferenceState `json:"state"`
	// Manager names the field managers that made the change, separated by commas.
	Manager string `json:"manager,omitempty"`
	DriftDetail
}

// DriftDetail is what feature level 2 adds to a difference and to a drift.
type DriftDetail struct {
	// Writers names the field manager of each path, unless one wrote them all.
	// A path that it lacks has no known writer.
	Writers map[string]string `json:"writers,omitempty"`
	// Unrepaired is set if the agent has followed an order to repair, and these fields still differ.
	Unrepaired bool `json:"unrepaired,omitempty"`
}

func (d DriftDetail) isSet() bool { return len(d.Writers) > 0 || d.Unrepaired }

// RepairOrder tells an agent to overwrite a held drift once.
type RepairOrder struct {
	// Seq is the sequence of the request.
	Seq uint64 `json:"seq"`
	Key Key    `json:"key"`
}

// DifferencesObserved carries one cluster's differences into the log.
type DifferencesObserved struct {
	Cluster     string       `json:"cluster"`
	Differences []Difference `json:"differences"`
}

// EventType implements Data.
func (*DifferencesObserved) EventType() string { return "dev.pennant.differences.observed.v1" }

// FeatureLevel implements Leveled.
func (d *DifferencesObserved) FeatureLevel() int {
	return level2If(slices.ContainsFunc(d.Differences, Difference.isSet))
}

// Scope implements Logged.
func (d *DifferencesObserved) Scope() Scope {
	scope := Scope{Clusters: []string{d.Cluster}}
	for _, difference := range d.Differences {
		scope.Placements = append(scope.Placements, difference.Placement)
	}
	return scope
}

// Summary implements Logged.
func (d *DifferencesObserved) Summary() string {
	return d.Cluster + ": " + prose.Count(len(d.Differences), "difference") + " observed"
}
