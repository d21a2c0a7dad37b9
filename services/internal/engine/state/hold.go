package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// Hold is where a cluster's agent stood when the hub could not place it.
type Hold struct {
	Since    time.Time
	Cursor   events.Cursor
	Assigned map[events.PlacementID]events.Digest `json:",omitempty"`
}

// HoldDifference is a placement on which a held cluster and the hub disagree.
type HoldDifference struct {
	Placement events.PlacementID `json:"placement"`
	// Effect says what a resume would do about it.
	Effect string `json:"effect"`
}

// HoldDifferences compares what a held cluster has with what is released to it.
func (s *State) HoldDifferences(c *Cluster) (differences []HoldDifference) {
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
		if delete(unknown, id); effect != "" {
			differences = append(differences, HoldDifference{id, effect})
		}
	}
	for id := range unknown {
		differences = append(differences, HoldDifference{id, "only on the cluster; would stay"})
	}
	slices.SortFunc(differences, func(a, b HoldDifference) int { return cmp.Compare(a.Placement, b.Placement) })
	return differences
}

func (s *State) holdClusters(d *events.ClustersHeld) {
	for _, hold := range d.Holds {
		if c := s.Clusters[hold.Cluster]; c != nil {
			c.Held, c.Hold = true, &Hold{Since: s.event.Time, Cursor: hold.Cursor, Assigned: hold.Assigned}
			s.livenessChanged(c)
		}
	}
}

func (s *State) resumeClusters(d *events.ClustersResumed) {
	for _, name := range d.Clusters {
		if c := s.Clusters[name]; c != nil && c.Held {
			c.Held, c.Hold = false, &Hold{Since: c.Hold.Since, Cursor: c.Hold.Cursor}
			s.livenessChanged(c)
		}
	}
}

func (s *State) flagClusters(d *events.ClustersFlagged) {
	for _, flag := range d.Flags {
		c := s.Clusters[flag.Cluster]
		if c == nil {
			continue
		}
		concerns := map[events.Concern]string{}
		maps.Copy(concerns, c.Concerns)
		if concerns[flag.Concern] = flag.Message; flag.Message == "" {
			delete(concerns, flag.Concern)
		}
		c.Concerns, c.Flagged = concerns, s.event.Time
		s.livenessChanged(c)
	}
}
