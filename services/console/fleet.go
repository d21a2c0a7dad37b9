package console

import (
	"cmp"
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// A page holds this much of any fleet.
const (
	rowsPerPage     = 25
	columnsPerPage  = 24
	troubledPerPage = 10
)

// cells holds the health of some placements on each of their clusters.
type cells = map[events.PlacementID]map[string]status.Health

type fleet struct {
	// These count the whole fleet, whatever is searched for.
	Placements, Clusters bar
	// GroupedBy is the label whose values the columns stand for, if any.
	GroupedBy string
	Labels    []string
	Columns   []column
	Rows      []row
	Troubled  []status.ClusterSummary
	// Carriers are the cluster-wide placements that carry the console's namespace.
	Carriers []status.Carrier

	RowPager, ColumnPager, TroubledPager pager
}

type row struct {
	status.Summary
	Cells []cell
}

// cell is a placement on the clusters of one column.
type cell struct {
	bar
	Column *column
	Link   string
}

// Worst returns the most troubled state, and how many clusters are in it.
func (c cell) Worst() share { return c.Shares[0] }

func loadFleet(ctx context.Context, p *page) (*fleet, error) {
	placements, err := queries.AllPlacements(ctx, p.source, p.Namespace)
	if err != nil {
		return nil, err
	}
	// A user who may not list clusters sees those that the placements are on.
	clusters, err := queries.AllClusters(ctx, p.source)
	confined := apierrors.IsForbidden(err)
	if err != nil && !confined {
		return nil, err
	}
	f := &fleet{
		Placements: tally(status.Ranked, placements.Items, func(s status.Summary) status.Health { return s.Health }),
		Clusters:   tally(status.ClusterStates, clusters.Items, func(c status.ClusterSummary) status.ClusterState { return c.State }),
	}
	shown := searchClusters(clusters.Items, p.Params.Get("clusters"))
	found, err := searchPlacements(ctx, p, placements.Items, shown, confined)
	if err != nil {
		return nil, err
	}
	found, f.RowPager = paged(p, "placements", found, rowsPerPage)
	var req queries.HealthsRequest
	for _, sum := range found {
		req.Placements = append(req.Placements, sum.Placement)
	}
	grid, err := queries.Healths.Ask(ctx, p.source, req)
	if err != nil {
		return nil, err
	}
	if confined {
		shown = searchClusters(clustersOf(grid), p.Params.Get("clusters"))
	}
	f.layOut(p, shown, found, grid)
	if p.Namespace != "" {
		f.Carriers, err = queries.NamespaceCarriers.Ask(ctx, p.source, queries.NamespaceRequest{Namespace: p.Namespace})
	}
	return f, err
}

func tally[T any, S ~string](order []S, list []T, stateOf func(T) S) bar {
	counts := map[S]int{}
	for _, item := range list {
		counts[stateOf(item)]++
	}
	return barOf(order, counts)
}

func searchPlacements(ctx context.Context, p *page, all []status.Summary, clusters []status.ClusterSummary, confined bool) ([]status.Summary, error) {
	terms := strings.Fields(strings.ToLower(p.Params.Get("placements")))
	found := slices.DeleteFunc(all, func(sum status.Summary) bool {
		return slices.ContainsFunc(terms, func(term string) bool {
			return !strings.Contains(string(sum.Placement), term) && term != strings.ToLower(string(sum.Health))
		})
	})
	if strings.TrimSpace(p.Params.Get("clusters")) == "" || confined {
		return found, nil
	}
	req := queries.PlacedOnRequest{Namespace: p.Namespace}
	for _, c := range clusters {
		req.Clusters = append(req.Clusters, c.Name)
	}
	placed, err := queries.PlacedOn.Ask(ctx, p.source, req)
	return slices.DeleteFunc(found, func(sum status.Summary) bool {
		_, there := slices.BinarySearch(placed, sum.Placement)
		return !there
	}), err
}

// searchClusters keeps those that fit every word: part of a name, a state, or KEY=VALUE.
func searchClusters(all []status.ClusterSummary, search string) []status.ClusterSummary {
	terms := strings.Fields(search)
	return slices.DeleteFunc(all, func(c status.ClusterSummary) bool {
		return slices.ContainsFunc(terms, func(term string) bool {
			if key, value, isLabel := strings.Cut(term, "="); isLabel {
				return c.Labels[key] != value
			}
			return !strings.Contains(c.Name, strings.ToLower(term)) && !strings.EqualFold(term, string(c.State))
		})
	})
}

// clustersOf makes up for the list of clusters, from the cells of a user who may not read it. A cell
// tells that a cluster is silent or held, and nothing else of it, so the others have no state.
func clustersOf(grid cells) (clusters []status.ClusterSummary) {
	told := map[status.Health]status.ClusterState{status.Stale: status.ClusterStale, status.Held: status.ClusterHeld}
	states := map[string]status.ClusterState{}
	for _, row := range grid {
		for name, health := range row {
			states[name] = cmp.Or(states[name], told[health])
		}
	}
	for _, name := range state.SortedKeys(states) {
		clusters = append(clusters, status.ClusterSummary{Name: name, State: states[name]})
	}
	return clusters
}

func (f *fleet) layOut(p *page, clusters []status.ClusterSummary, placements []status.Summary, grid cells) {
	f.Labels, f.GroupedBy = chooseGrouping(clusters, p.Params.Get("group"))
	noun := "clusters"
	if f.GroupedBy != "" {
		noun = "groups"
	}
	f.Columns, f.ColumnPager = paged(p, noun, columnsOf(p, clusters, f.GroupedBy, grid), columnsPerPage)
	for _, sum := range placements {
		r := row{Summary: sum}
		for i := range f.Columns {
			column := &f.Columns[i]
			link := p.TargetLink(sum.Placement, column.Name)
			if f.GroupedBy != "" {
				link = p.Link("fleet", "placements", sum.Placement, "clusters", column.search)
			}
			r.Cells = append(r.Cells, cell{tally(status.Ranked, column.Members, func(name string) status.Health { return grid[sum.Placement][name] }), column, link})
		}
		f.Rows = append(f.Rows, r)
	}
	troubled := slices.DeleteFunc(clusters, func(c status.ClusterSummary) bool { return c.Message == "" })
	f.Troubled, f.TroubledPager = paged(p, "troubled", troubled, troubledPerPage)
}
