package queries

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// ClusterRequest names a member cluster.
type ClusterRequest struct {
	Cluster string `json:"cluster"`
}

// ClusterDetail is a member cluster, and what its agent last said of it.
type ClusterDetail struct {
	status.ClusterSummary
	Taints []cluster.Taint `json:"taints,omitempty"`
	Facts  events.Facts    `json:"facts"`
	// Observed is when the facts were recorded.
	Observed time.Time `json:"observed,omitzero"`
}

// Cluster describes one member cluster.
var Cluster = query.NewQuery(query.Query[ClusterRequest, ClusterDetail]{
	Name: "cluster",
	Needs: func(req ClusterRequest) []query.Permission {
		return []query.Permission{query.OnCluster("get", req.Cluster)}
	},
	Answer: func(s *state.State, req ClusterRequest, _ time.Time) (ClusterDetail, error) {
		c, err := query.FindCluster(s, req.Cluster)
		if err != nil {
			return ClusterDetail{}, err
		}
		return ClusterDetail{ClusterSummary: status.SummarizeCluster(s, c), Taints: c.Spec.Taints, Facts: c.Facts, Observed: c.Observed}, nil
	},
})

// Target is one placement on one cluster. A placement that is leaving has no standing.
type Target struct {
	Placement events.PlacementID `json:"placement"`
	Standing  *status.Standing   `json:"standing,omitempty"`
	Leftover  *status.Leftover   `json:"leftover,omitempty"`
	// Health is that of the standing, or else of the leftover.
	Health status.Health `json:"health"`
}

func targetOf(s *state.State, id events.PlacementID, cluster string) Target {
	t := Target{Placement: id, Standing: status.StandingOn(s, id, cluster), Leftover: status.LeftoverOn(s, id, cluster)}
	if t.Standing != nil {
		t.Health = t.Standing.Health
	} else if t.Leftover != nil {
		t.Health = status.LeftoverHealth(s, id, cluster)
	}
	return t
}

// TargetsRequest asks for the placements on a cluster: those of a namespace, or all.
type TargetsRequest struct {
	Cluster   string `json:"cluster"`
	Namespace string `json:"namespace,omitempty"`
}

// Targets lists what is placed or left over on a cluster, troubled ones first.
var Targets = query.NewQuery(query.Query[TargetsRequest, []Target]{
	Name:  "targets",
	Needs: func(req TargetsRequest) []query.Permission { return query.OnPlacements(req.Namespace) },
	Answer: func(s *state.State, req TargetsRequest, _ time.Time) (list []Target, _ error) {
		for _, id := range s.PlacementsOn(req.Cluster) {
			if req.Namespace == "" || id.Namespace() == req.Namespace {
				list = append(list, targetOf(s, id, req.Cluster))
			}
		}
		slices.SortStableFunc(list, func(a, b Target) int { return a.Health.Compare(b.Health) })
		return list, nil
	},
})

// ObjectsRequest names a placement and one of its clusters.
type ObjectsRequest struct {
	Placement events.PlacementID `json:"placement"`
	Cluster   string             `json:"cluster"`
}

// TargetObjects is a placement on a cluster, object by object.
type TargetObjects struct {
	Target
	Objects []*status.ObjectReport `json:"objects"`
}

// Objects says what a member has reported of each of a placement's objects.
var Objects = query.NewQuery(query.Query[ObjectsRequest, TargetObjects]{
	Name: "objects",
	Needs: func(req ObjectsRequest) []query.Permission {
		return []query.Permission{query.OnPlacement("get", req.Placement)}
	},
	Answer: func(s *state.State, req ObjectsRequest, _ time.Time) (TargetObjects, error) {
		if target := targetOf(s, req.Placement, req.Cluster); target.Health != "" {
			return TargetObjects{target, status.ObjectReports(s, req.Placement, req.Cluster)}, nil
		}
		p, err := query.FindPlacement(s, req.Placement)
		if err == nil {
			err = query.NotFound("cluster with "+string(p.ID)+" on it", req.Cluster, state.SortedKeys(p.Targets))
		}
		return TargetObjects{}, err
	},
})
