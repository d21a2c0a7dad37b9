package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// The fold waits for each page, so they are bounded.
const (
	PlacementsPerPage = 250
	clustersPerPage   = 2500
)

// Page is part of a list that is sorted by name.
type Page[T any] struct {
	// Cursor and Time say which state the page shows.
	Cursor events.Cursor `json:"cursor"`
	Time   time.Time     `json:"time"`
	Items  []T           `json:"items"`
	// Next is the After that asks for the next page, if there is one.
	Next string `json:"next,omitempty"`
}

// page describes the sorted names that follow after.
func page[N ~string, T any](s *state.State, now time.Time, names []N, after string, size int, describe func(N) T) Page[T] {
	start, found := slices.BinarySearch(names, N(after))
	if found {
		start++
	}
	p := Page[T]{Cursor: s.Cursor, Time: now, Items: []T{}}
	if names = names[start:]; len(names) > size {
		names, p.Next = names[:size], string(names[size-1])
	}
	for _, name := range names {
		p.Items = append(p.Items, describe(name))
	}
	return p
}

// collect joins all pages, and sorts them.
func collect[T any](ask func(after string) (Page[T], error), compare func(a, b T) int) (Page[T], error) {
	all, err := ask("")
	for err == nil && all.Next != "" {
		var next Page[T]
		next, err = ask(all.Next)
		all.Items, all.Next = append(all.Items, next.Items...), next.Next
	}
	slices.SortStableFunc(all.Items, compare)
	return all, err
}

// OnPlacements is the permission to list the placements of a namespace or, with
// none, those of both kinds everywhere.
func OnPlacements(namespace string) []Permission {
	namespaced := OnPlacement("list", events.NewPlacementID(cmp.Or(namespace, "any"), ""))
	if namespaced.Namespace = namespace; namespace != "" {
		return []Permission{namespaced}
	}
	return []Permission{OnPlacement("list", ""), namespaced}
}

// OnLog is the permission for a verb on the log, or on a namespace's part of it.
func OnLog(verb, namespace string) Permission {
	return Permission{Verb: verb, Group: "pennant.dev", Resource: "logs", Namespace: namespace}
}

// PlacementsRequest asks for a namespace's placements, or for all.
type PlacementsRequest struct {
	Namespace string `json:"namespace,omitempty"`
	After     string `json:"after,omitempty"`
}

// Placements summarizes placements, with deleted ones that members still hold.
var Placements = NewQuery(Query[PlacementsRequest, Page[status.Summary]]{
	Name:  "placements",
	Needs: func(req PlacementsRequest) []Permission { return OnPlacements(req.Namespace) },
	Answer: func(s *state.State, req PlacementsRequest, now time.Time) (Page[status.Summary], error) {
		return page(s, now, placementsIn(s, req.Namespace), req.After, PlacementsPerPage, func(id events.PlacementID) status.Summary {
			sum, _ := status.SummarizeID(s, id)
			return sum
		}), nil
	},
})

// placementsIn lists, sorted, the placements that exist or have leftovers.
func placementsIn(s *state.State, namespace string) []events.PlacementID {
	ids := slices.Concat(state.SortedKeys(s.Placements), state.SortedKeys(s.Leftovers))
	ids = slices.DeleteFunc(ids, func(id events.PlacementID) bool { return namespace != "" && id.Namespace() != namespace })
	slices.Sort(ids)
	return slices.Compact(ids)
}

// AllPlacements gets every page of Placements, and puts troubled ones first.
func AllPlacements(ctx context.Context, source Source, namespace string) (Page[status.Summary], error) {
	return collect(func(after string) (Page[status.Summary], error) {
		return Placements.Ask(ctx, source, PlacementsRequest{Namespace: namespace, After: after})
	}, func(a, b status.Summary) int { return a.Health.Compare(b.Health) })
}

// ClustersRequest asks for the member clusters.
type ClustersRequest struct {
	After string `json:"after,omitempty"`
}

// Clusters summarizes the member clusters.
var Clusters = NewQuery(Query[ClustersRequest, Page[status.ClusterSummary]]{
	Name:  "clusters",
	Needs: func(ClustersRequest) []Permission { return []Permission{OnCluster("list", "")} },
	Answer: func(s *state.State, req ClustersRequest, now time.Time) (Page[status.ClusterSummary], error) {
		return page(s, now, s.ClusterNames(), req.After, clustersPerPage, func(name string) status.ClusterSummary {
			return status.SummarizeCluster(s, s.Clusters[name])
		}), nil
	},
})

// AllClusters gets every page of Clusters, and puts troubled ones first.
func AllClusters(ctx context.Context, source Source) (Page[status.ClusterSummary], error) {
	return collect(func(after string) (Page[status.ClusterSummary], error) {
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
	// Clusters lists all that are scheduled, troubled ones first.
	Clusters []status.Standing `json:"clusters"`
	Leaving  []status.Leftover `json:"leaving,omitempty"`
}

// Placement describes one placement.
var Placement = NewQuery(Query[PlacementRequest, PlacementStatus]{
	Name:  "placement",
	Needs: func(req PlacementRequest) []Permission { return []Permission{OnPlacement("get", req.Placement)} },
	Answer: func(s *state.State, req PlacementRequest, now time.Time) (PlacementStatus, error) {
		res := PlacementStatus{Cursor: s.Cursor, Time: now, Clusters: []status.Standing{}, Leaving: status.LeftoversOf(s, req.Placement)}
		p, err := FindPlacement(s, req.Placement)
		if err != nil {
			var left bool
			if res.Summary, left = status.SummarizeID(s, req.Placement); !left {
				return res, err
			}
			return res, nil
		}
		res.Clusters = status.Standings(s, p)
		res.Summary = status.Summarize(s, p, res.Clusters)
		if wanted := status.WantedRevision(s, p); wanted != nil {
			res.Objects = len(wanted.Objects)
		}
		return res, nil
	},
})
