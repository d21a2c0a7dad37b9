package queries

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// NamesRequest asks for the clusters' names, or for those of the placements in
// a namespace; no namespace means the cluster-scoped ones.
type NamesRequest struct {
	Clusters  bool   `json:"clusters,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// Names lists names for shell completion.
var Names = query.NewQuery(query.Query[NamesRequest, []string]{
	Name: "names",
	Needs: func(req NamesRequest) []query.Permission {
		if req.Clusters {
			return []query.Permission{query.OnCluster("list", "")}
		}
		return []query.Permission{query.OnPlacement("list", events.NewPlacementID(req.Namespace, ""))}
	},
	Answer: func(s *state.State, req NamesRequest, _ time.Time) (names []string, _ error) {
		if req.Clusters {
			return s.ClusterNames(), nil
		}
		for _, id := range state.SortedKeys(s.Placements) {
			if id.Namespace() == req.Namespace {
				names = append(names, id.Name())
			}
		}
		return names, nil
	},
})
