package queries

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/api/plan"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

const maxRevisionDiff = 256 << 10

// LogHead is the last event that a state holds.
type LogHead struct {
	Seq uint64 `json:"seq"`
	// Time is the hub's clock or, for a past state, the event's time.
	Time time.Time `json:"time"`
}

// Head tells any user where the log ends, and so whether to ask again.
var Head = query.NewQuery(query.Query[struct{}, LogHead]{
	Name:  "head",
	Needs: func(struct{}) []query.Permission { return nil },
	Answer: func(s *state.State, _ struct{}, now time.Time) (LogHead, error) {
		return LogHead{Seq: s.Cursor.Seq, Time: now}, nil
	},
})

// HealthsRequest names placements, at most a page of them.
type HealthsRequest struct {
	Placements []events.PlacementID `json:"placements"`
}

// Healths gives each placement's health on each of its clusters.
var Healths = query.NewQuery(query.Query[HealthsRequest, map[events.PlacementID]map[string]status.Health]{
	Name: "healths",
	Needs: func(req HealthsRequest) (needs []query.Permission) {
		for _, id := range req.Placements {
			needs = append(needs, query.OnPlacement("get", id))
		}
		return needs
	},
	Answer: func(s *state.State, req HealthsRequest, _ time.Time) (map[events.PlacementID]map[string]status.Health, error) {
		if len(req.Placements) > query.PlacementsPerPage {
			return nil, fmt.Errorf("ask about at most %d placements at once", query.PlacementsPerPage)
		}
		all := map[events.PlacementID]map[string]status.Health{}
		for _, id := range req.Placements {
			all[id] = map[string]status.Health{}
			for _, leftover := range status.LeftoversOf(s, id) {
				all[id][leftover.Cluster] = status.LeftoverHealth(s, id, leftover.Cluster)
			}
			if p := s.Placements[id]; p != nil {
				for _, standing := range status.Standings(s, p) {
					all[id][standing.Cluster] = standing.Health
				}
			}
		}
		return all, nil
	},
})

// PlacedOnRequest names clusters, and a namespace to keep to.
type PlacedOnRequest struct {
	Namespace string   `json:"namespace,omitempty"`
	Clusters  []string `json:"clusters"`
}

// PlacedOn lists, sorted, the placements that are on any of some clusters.
var PlacedOn = query.NewQuery(query.Query[PlacedOnRequest, []events.PlacementID]{
	Name:  "placed-on",
	Needs: func(req PlacedOnRequest) []query.Permission { return query.OnPlacements(req.Namespace) },
	Answer: func(s *state.State, req PlacedOnRequest, _ time.Time) ([]events.PlacementID, error) {
		return slices.DeleteFunc(query.PlacementsIn(s, req.Namespace), func(id events.PlacementID) bool {
			p := s.Placements[id]
			return !slices.ContainsFunc(req.Clusters, func(name string) bool { return s.Leftovers[id][name] != nil || p != nil && p.Targets[name] != nil })
		}), nil
	},
})

// RevisionRequest names a retained revision of a placement.
type RevisionRequest struct {
	Placement events.PlacementID `json:"placement"`
	Revision  int                `json:"revision"`
}

// RevisionDiff compares a revision with the retained one before it. It shows
// manifests, so it needs the right to read the snapshots that do.
var RevisionDiff = query.NewQuery(query.Query[RevisionRequest, plan.RevisionDiff]{
	Name: "revision-diff",
	Needs: func(req RevisionRequest) []query.Permission {
		namespace := req.Placement.Namespace()
		snapshots := strings.ToLower(placement.ScopedKind("ResourceSnapshot", namespace)) + "s"
		return []query.Permission{query.OnPlacement("get", req.Placement), {Verb: "get", Group: placement.Group, Resource: snapshots, Namespace: namespace}}
	},
	Answer: func(s *state.State, req RevisionRequest, _ time.Time) (plan.RevisionDiff, error) {
		p, err := query.FindPlacement(s, req.Placement)
		if err != nil {
			return plan.RevisionDiff{}, err
		}
		var before *state.Revision
		for _, revision := range p.Revisions {
			if revision.Index == req.Revision {
				return plan.DiffRevisions(s, before, revision, maxRevisionDiff), nil
			}
			before = revision
		}
		return plan.RevisionDiff{}, fmt.Errorf("revision %d of %s is not retained", req.Revision, p.ID)
	},
})
