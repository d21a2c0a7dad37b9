package members

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/members/facts"
)

// HeldRequest names held clusters. With none it stands for all.
type HeldRequest struct {
	Clusters []string `json:"clusters,omitempty"`
}

func (req HeldRequest) needs(verb, verbForAll string) (needs []query.Permission) {
	for _, name := range req.Clusters {
		needs = append(needs, query.OnCluster(verb, name))
	}
	if len(needs) == 0 {
		needs = append(needs, query.OnCluster(verbForAll, ""))
	}
	return needs
}

// find returns those of the request's clusters that are held.
func (req HeldRequest) find(s *state.State) (held []*state.Cluster, err error) {
	names := req.Clusters
	if len(names) == 0 {
		names = s.ClusterNames()
	}
	for _, name := range names {
		c, err := query.FindCluster(s, name)
		if err != nil {
			return nil, err
		}
		if c.Held {
			held = append(held, c)
		}
	}
	return held, nil
}

// HeldCluster is a held cluster, and what a resume would do to it.
type HeldCluster struct {
	Name        string                 `json:"name"`
	Differences []facts.HoldDifference `json:"differences,omitempty"`
}

// Held lists held clusters.
var Held = query.NewQuery(query.Query[HeldRequest, []HeldCluster]{
	Name:  "held",
	Needs: func(req HeldRequest) []query.Permission { return req.needs("get", "list") },
	Answer: func(s *state.State, req HeldRequest, _ time.Time) ([]HeldCluster, error) {
		held, err := req.find(s)
		list := make([]HeldCluster, len(held))
		for i, c := range held {
			list[i] = HeldCluster{Name: c.Name, Differences: facts.HoldDifferences(s, c)}
		}
		return list, err
	},
})

// Resume has held clusters take what the hub has for them.
var Resume = query.NewCommand(query.Command[HeldRequest]{
	Name:  "resume",
	Needs: func(req HeldRequest) []query.Permission { return req.needs("update", "update") },
	Decide: func(s *state.State, req HeldRequest, _ time.Time) ([]events.Data, error) {
		held, err := req.find(s)
		if len(held) == 0 {
			return nil, err
		}
		resumed := new(events.ClustersResumed)
		for _, c := range held {
			resumed.Clusters = append(resumed.Clusters, c.Name)
		}
		return []events.Data{resumed}, nil
	},
})
