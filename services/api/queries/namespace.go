package queries

import (
	"time"

	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// NamespaceRequest names a namespace.
type NamespaceRequest struct {
	Namespace string `json:"namespace"`
}

func (req NamespaceRequest) needs() []query.Permission { return query.OnPlacements(req.Namespace) }

// NamespaceCarriers tells a namespace's users that cluster-wide placements carry their objects.
var NamespaceCarriers = query.NewQuery(query.Query[NamespaceRequest, []status.Carrier]{
	Name: "namespace-carriers", Needs: NamespaceRequest.needs,
	Answer: func(s *state.State, req NamespaceRequest, _ time.Time) ([]status.Carrier, error) {
		return status.CarriersOf(s, req.Namespace), nil
	},
})

// HeldDeletions summarizes the deleted placements, of a namespace or of all, that wait for a
// window or a freeze before they leave some cluster.
var HeldDeletions = query.NewQuery(query.Query[NamespaceRequest, []status.Leftover]{
	Name: "held-deletions", Needs: NamespaceRequest.needs,
	Answer: func(s *state.State, req NamespaceRequest, _ time.Time) (list []status.Leftover, _ error) {
		for _, id := range query.PlacementsIn(s, req.Namespace) {
			for _, cluster := range state.SortedKeys(s.Leftovers[id]) {
				if s.Placements[id] == nil && s.Deferred(id, cluster) {
					list = append(list, *status.LeftoverOn(s, id, cluster))
					break
				}
			}
		}
		return list, nil
	},
})
