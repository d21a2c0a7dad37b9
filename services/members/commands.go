package members

import (
	"errors"
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/members/facts"
)

// HeldRequest names held clusters. With none it stands for all.
type HeldRequest struct {
	Clusters []string `json:"clusters,omitempty"`
	// Shown, if set, is the sum of what the user saw of them. A resume is refused once that has changed.
	Shown events.Digest `json:"shown,omitempty"`
}

// AsShown returns the request for some listed clusters, as long as they differ from the hub as listed.
func AsShown(held ...HeldCluster) HeldRequest {
	req := HeldRequest{Shown: events.Sum(fmt.Append(nil, held))}
	for _, c := range held {
		req.Clusters = append(req.Clusters, c.Name)
	}
	return req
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
func (req HeldRequest) find(s *state.State) ([]HeldCluster, error) {
	held, names := []HeldCluster{}, req.Clusters
	if len(names) == 0 {
		names = s.ClusterNames()
	}
	for _, name := range names {
		c, err := query.FindCluster(s, name)
		if err != nil {
			return nil, err
		}
		if c.Held {
			held = append(held, HeldCluster{Name: c.Name, Differences: facts.HoldDifferences(s, c)})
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
		return req.find(s)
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
		now := AsShown(held...)
		if req.Shown != "" && req.Shown != now.Shown {
			return nil, errors.New("nothing was resumed: what differs from the hub has changed since you looked")
		}
		return []events.Data{&events.ClustersResumed{Clusters: now.Clusters}}, nil
	},
})
