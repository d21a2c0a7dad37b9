package queries

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/override/render"
	"github.com/pennant-fleet/pennant/services/scheduler"
	sourcestatus "github.com/pennant-fleet/pennant/services/source/status"
)

// ExplainRequest asks why a placement is where it is.
type ExplainRequest struct {
	Placement events.PlacementID `json:"placement"`
	// Cluster limits the answer to one cluster.
	Cluster string `json:"cluster,omitempty"`
	// PickedOnly counts the other clusters without naming them, and shows no cluster's labels.
	// It needs no right to read MemberClusters. Of a tenant's placement it shows the Tenant's
	// clusters in full, and does not even count the others.
	PickedOnly bool `json:"pickedOnly,omitempty"`
}

// Explanation answers why here, why not there, and what the placement waits for.
type Explanation struct {
	Placement events.PlacementID      `json:"placement"`
	Type      placement.PlacementType `json:"type"`
	// Picked, Wanted and Considered count over the whole fleet.
	Picked     int `json:"picked"`
	Wanted     int `json:"wanted"`
	Considered int `json:"considered"`
	// Bounds says, of a tenant's placement, which clusters it may use.
	Bounds string `json:"bounds,omitempty"`
	// Problems says what is wrong with the selection of objects.
	Problems []string `json:"problems,omitempty"`
	// Reasons counts the clusters that are not picked.
	Reasons  []events.Rejection `json:"reasons,omitempty"`
	Clusters []ExplainedCluster `json:"clusters"`
	// Shares says how the replicas of each workload are divided.
	Shares []scheduler.WorkloadShares `json:"shares,omitempty"`
	// Edits are what overrides do to the newest revision on the picked clusters.
	Edits []render.Edit `json:"edits,omitempty"`
	// Bundles are those in the newest revision.
	Bundles []sourcestatus.Explanation `json:"bundles,omitempty"`
}

// ExplainedCluster is the scheduler's choice on a cluster, and what followed it.
type ExplainedCluster struct {
	scheduler.Choice
	// Standing is set for a picked cluster. Its message says what it waits for.
	Standing *status.Standing `json:"standing,omitempty"`
	// Leaving is set while a cluster that is not picked still has the objects.
	Leaving string `json:"leaving,omitempty"`
}

// Explain is the query behind pennant explain.
var Explain = query.NewQuery(query.Query[ExplainRequest, Explanation]{
	Name: "explain",
	Needs: func(req ExplainRequest) []query.Permission {
		needs := []query.Permission{query.OnPlacement("get", req.Placement)}
		switch {
		case req.PickedOnly:
			return needs
		case req.Cluster != "":
			return append(needs, query.OnCluster("get", req.Cluster))
		}
		return append(needs, query.OnCluster("list", ""))
	},
	Answer: explainPlacement,
})

func explainPlacement(s *state.State, req ExplainRequest, now time.Time) (Explanation, error) {
	p, err := query.FindPlacement(s, req.Placement)
	if err != nil {
		return Explanation{}, err
	}
	standings := map[string]*status.Standing{}
	for _, standing := range status.Standings(s, p) {
		standings[standing.Cluster] = &standing
	}
	e := Explanation{
		Placement: p.ID, Type: p.Spec.Policy.Type(), Problems: selectionProblems(p),
		Picked: len(standings), Wanted: p.Schedule.Wanted, Considered: len(s.Clusters),
	}
	bounds := tenancy.BoundsOf(s, p)
	if bounds != nil {
		e.Bounds, e.Considered = bounds.String(), len(bounds.Among(s, s.ClusterNames()))
	}
	reasons := map[string]int{}
	var picked []*state.Cluster
	explain := scheduler.ExplainFleet
	if req.PickedOnly {
		explain = scheduler.Explain
	}
	for _, choice := range explain(s, p, now) {
		choice.Reason = scheduler.Advised(choice.Reason)
		if !choice.Picked {
			reasons[choice.Reason]++
		}
		if req.Cluster != "" && req.Cluster != choice.Cluster || req.PickedOnly && bounds == nil && !choice.Picked {
			continue
		}
		if req.PickedOnly && (bounds == nil || !bounds.Allows(s.Clusters[choice.Cluster])) {
			choice.Found = ""
		}
		if choice.Picked {
			picked = append(picked, s.Clusters[choice.Cluster])
		}
		e.Clusters = append(e.Clusters, ExplainedCluster{choice, standings[choice.Cluster], leaving(s, p, choice.Cluster)})
	}
	if req.Cluster != "" && len(e.Clusters) == 0 && !req.PickedOnly {
		return Explanation{}, query.NotFound("cluster", req.Cluster, s.ClusterNames())
	}
	e.Reasons, e.Shares = scheduler.Count(reasons), scheduler.Shares(s, p, now)
	for i := range e.Shares {
		w := &e.Shares[i]
		w.Clusters = slices.DeleteFunc(w.Clusters, func(c scheduler.ClusterShare) bool { return req.Cluster != "" && req.Cluster != c.Cluster })
	}
	if p.Newest() != nil {
		e.Edits = render.New(s, p, p.Newest()).Edits(picked)
		e.Bundles = sourcestatus.Explain(s, p.Newest(), picked)
	}
	return e, nil
}

func selectionProblems(p *state.Placement) []string {
	if p.Invalid != "" {
		return []string{p.Invalid}
	}
	return slices.Concat(p.Unmatched, p.MissingDependencies())
}

func leaving(s *state.State, p *state.Placement, cluster string) string {
	if target := p.Targets[cluster]; target != nil && !target.Scheduled() {
		return "let go (" + string(target.Dropped) + "), not yet withdrawn: " + status.Obstacle(s, p)
	}
	if s.Leftovers[p.ID][cluster] != nil {
		return "withdrawn; waiting for the member to remove the objects"
	}
	return ""
}
