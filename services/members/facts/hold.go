package facts

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// HoldDifference is a placement on which a held cluster and the hub disagree.
type HoldDifference struct {
	Placement events.PlacementID `json:"placement"`
	// Effect says what a resume would do about it.
	Effect string `json:"effect"`
}

// HoldDifferences compares what a held cluster has with what is released to it.
func HoldDifferences(s *state.State, c *state.Cluster) (differences []HoldDifference) {
	if !c.Held || c.Hold == nil {
		return nil
	}
	unknown := maps.Clone(c.Hold.Assigned)
	for _, id := range s.PlacementsOn(c.Name) {
		has, present := c.Hold.Assigned[id]
		assignment, assigned := s.Assignment(id, c.Name)
		withdrawal, withdrawn := s.Withdrawal(id, c.Name)
		var effect string
		switch {
		case assigned && !present:
			effect = "not on the cluster; would be applied"
		case assigned && has != assignment.Digest:
			effect = "the cluster has other content; would be replaced by the hub's and pruned to it"
		case !assigned && withdrawn && present && !withdrawal.Abandon:
			effect = "withdrawn by the hub; would be removed"
		case !assigned && !withdrawn:
			continue
		}
		delete(unknown, id)
		if effect != "" {
			differences = append(differences, HoldDifference{id, effect})
		}
	}
	for id := range unknown {
		differences = append(differences, HoldDifference{id, "only on the cluster; would stay"})
	}
	slices.SortFunc(differences, func(a, b HoldDifference) int { return cmp.Compare(a.Placement, b.Placement) })
	return differences
}
