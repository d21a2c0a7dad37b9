package query

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/scheduler"
)

// OccupantsRequest asks what stands in the way of emptying a cluster.
type OccupantsRequest struct {
	Cluster string `json:"cluster"`
}

// Occupant is a placement that is on a cluster, or is still being removed from it.
type Occupant struct {
	Placement events.PlacementID `json:"placement"`
	// Withdrawn is set once only the member's removal of the objects remains.
	Withdrawn bool `json:"withdrawn,omitempty"`
	// Eviction is the verdict that an eviction would get now.
	Eviction events.EvictionVerdict `json:"eviction"`
}

// Occupancy lists the placements on a cluster.
type Occupancy struct {
	// Reachable says whether the cluster's agent is there to remove objects.
	Reachable bool       `json:"reachable"`
	Occupants []Occupant `json:"occupants"`
}

// Occupants is the query behind pennant drain.
var Occupants = NewQuery(Query[OccupantsRequest, Occupancy]{
	Name: "occupants",
	Needs: func(req OccupantsRequest) []Permission {
		namespaced := OnPlacement("list", "")
		namespaced.Resource = "resourceplacements"
		return []Permission{OnCluster("get", req.Cluster), OnPlacement("list", ""), namespaced}
	},
	Answer: func(s *state.State, req OccupantsRequest, _ time.Time) (Occupancy, error) {
		c, err := FindCluster(s, req.Cluster)
		if err != nil {
			return Occupancy{}, err
		}
		occupancy := Occupancy{Reachable: c.Reachable()}
		for _, id := range s.PlacementsOn(c.Name) {
			occupant := Occupant{Placement: id, Withdrawn: true}
			if p := s.Placements[id]; p != nil && p.Targets[c.Name] != nil {
				occupant.Withdrawn, occupant.Eviction = false, scheduler.ForeseeDrain(s, p, c.Name)
			}
			occupancy.Occupants = append(occupancy.Occupants, occupant)
		}
		return occupancy, nil
	},
})
