package queries

import (
	"context"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout"
)

// Placements summarizes placements, with deleted ones that members still hold.
var Placements = query.NewQuery(query.Query[query.PlacementsRequest, query.Page[status.Summary]]{
	Name:  "placements",
	Needs: func(req query.PlacementsRequest) []query.Permission { return query.OnPlacements(req.Namespace) },
	Answer: func(s *state.State, req query.PlacementsRequest, now time.Time) (query.Page[status.Summary], error) {
		return query.NewPage(s, now, query.PlacementsIn(s, req.Namespace), req.After, query.PlacementsPerPage, func(id events.PlacementID) status.Summary {
			sum, _ := status.SummarizeID(s, id)
			return sum
		}), nil
	},
})

// AllPlacements gets every page of Placements, and puts troubled ones first.
func AllPlacements(ctx context.Context, source query.Source, namespace string) (query.Page[status.Summary], error) {
	return query.Collect(func(after string) (query.Page[status.Summary], error) {
		return Placements.Ask(ctx, source, query.PlacementsRequest{Namespace: namespace, After: after})
	}, func(a, b status.Summary) int { return a.Health.Compare(b.Health) })
}

// ClustersRequest asks for the member clusters.
type ClustersRequest struct {
	After string `json:"after,omitempty"`
}

// Clusters summarizes the member clusters.
var Clusters = query.NewQuery(query.Query[ClustersRequest, query.Page[status.ClusterSummary]]{
	Name:  "clusters",
	Needs: func(ClustersRequest) []query.Permission { return []query.Permission{query.OnCluster("list", "")} },
	Answer: func(s *state.State, req ClustersRequest, now time.Time) (query.Page[status.ClusterSummary], error) {
		return query.NewPage(s, now, s.ClusterNames(), req.After, clustersPerPage, func(name string) status.ClusterSummary {
			return status.SummarizeCluster(s, s.Clusters[name])
		}), nil
	},
})

// AllClusters gets every page of Clusters, and puts troubled ones first.
func AllClusters(ctx context.Context, source query.Source) (query.Page[status.ClusterSummary], error) {
	return query.Collect(func(after string) (query.Page[status.ClusterSummary], error) {
		return Clusters.Ask(ctx, source, ClustersRequest{After: after})
	}, status.ClusterSummary.Compare)
}

// PlacementRequest asks about one placement.
type PlacementRequest struct {
	Placement events.PlacementID `json:"placement"`
}

// PlacementStatus is a placement on each of its clusters.
type PlacementStatus struct {
	Cursor events.Cursor `json:"cursor"`
	Time   time.Time     `json:"time"`
	status.Summary
	// Objects counts those of the wanted revision.
	Objects int `json:"objects"`
	// Bundles says where the wanted revision's objects from bundles came from.
	Bundles []events.BundleVersion `json:"bundles,omitempty"`
	// Clusters lists all that are scheduled, troubled ones first.
	Clusters []status.Standing `json:"clusters"`
	Leaving  []status.Leftover `json:"leaving,omitempty"`
	// Warnings say what is left out of the placement's objects, and what members warned of.
	Warnings []status.Warning `json:"warnings,omitempty"`
}

// Placement describes one placement.
var Placement = query.NewQuery(query.Query[PlacementRequest, PlacementStatus]{
	Name: "placement",
	Needs: func(req PlacementRequest) []query.Permission {
		return []query.Permission{query.OnPlacement("get", req.Placement)}
	},
	Answer: func(s *state.State, req PlacementRequest, now time.Time) (PlacementStatus, error) {
		res := PlacementStatus{Cursor: s.Cursor, Time: now, Clusters: []status.Standing{}, Leaving: status.LeftoversOf(s, req.Placement)}
		p, err := query.FindPlacement(s, req.Placement)
		if err != nil {
			var left bool
			res.Summary, left = status.SummarizeID(s, req.Placement)
			if !left {
				return res, err
			}
			return res, nil
		}
		res.Clusters = status.Standings(s, p)
		res.Summary = status.Summarize(s, p, res.Clusters)
		res.Warnings = status.Warnings(s, p)
		if wanted := rollout.WantedRevision(s, p); wanted != nil {
			res.Objects, res.Bundles = len(wanted.Objects), wanted.Bundles
		}
		return res, nil
	},
})

const clustersPerPage = 2500
