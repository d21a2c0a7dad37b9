package scheduler

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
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
var Occupants = query.NewQuery(query.Query[OccupantsRequest, Occupancy]{
	Name: "occupants",
	Needs: func(req OccupantsRequest) []query.Permission {
		namespaced := query.OnPlacement("list", "")
		namespaced.Resource = "resourceplacements"
		return []query.Permission{query.OnCluster("get", req.Cluster), query.OnPlacement("list", ""), namespaced}
	},
	Answer: func(s *state.State, req OccupantsRequest, _ time.Time) (Occupancy, error) {
		c, err := query.FindCluster(s, req.Cluster)
		if err != nil {
			return Occupancy{}, err
		}
		occupancy := Occupancy{Reachable: c.Reachable()}
		for _, id := range s.PlacementsOn(c.Name) {
			occupant := Occupant{Placement: id, Withdrawn: true}
			if p := s.Placements[id]; p != nil && p.Targets[c.Name] != nil {
				occupant.Withdrawn, occupant.Eviction = false, ForeseeDrain(s, p, c.Name)
			}
			occupancy.Occupants = append(occupancy.Occupants, occupant)
		}
		return occupancy, nil
	},
})
