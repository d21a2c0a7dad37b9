package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// ungrouped is the choice of grouping that gives each cluster a column. No label has this key.
const ungrouped = "-"

// column is one cluster, or all that share a label's value.
type column struct {
	Name    string
	Members []string
	// State is that of the most troubled member, if the user may know it.
	State status.ClusterState
	// Link opens the cluster, or narrows the page to the group, which search finds.
	Link, search string
	// failing counts its members on which a placement of the page has failed.
	failing int
}

// chooseGrouping returns the labels that split the clusters, and the one to group
// by. Unless one is asked for, clusters that do not fit on a page are grouped by
// the label that leaves the largest group smallest.
func chooseGrouping(clusters []status.ClusterSummary, asked string) (labels []string, chosen string) {
	sizes := map[string]map[string]int{}
	for _, c := range clusters {
		for key, value := range c.Labels {
			if sizes[key] == nil {
				sizes[key] = map[string]int{"": len(clusters)}
			}
			sizes[key][value]++
			sizes[key][""]--
		}
	}
	best := len(clusters)
	for _, key := range state.SortedKeys(sizes) {
		largest := 0
		for _, size := range sizes[key] {
			largest = max(largest, size)
		}
		if key == asked || largest > 1 && largest < len(clusters) {
			labels = append(labels, key)
		}
		if len(clusters) > columnsPerPage && len(sizes[key]) <= columnsPerPage+1 && largest < best {
			chosen, best = key, largest
		}
	}
	if asked == ungrouped {
		return labels, ""
	}
	return labels, cmp.Or(asked, chosen)
}

// columnsOf puts first the columns with a troubled cluster or cell. The clusters come troubled first.
func columnsOf(p *page, clusters []status.ClusterSummary, label string, grid cells) (columns []column) {
	failing := map[string]int{}
	for _, row := range grid {
		for name, health := range row {
			// Work under way is not trouble, and would only shuffle the columns.
			if health == status.Failed {
				failing[name] = 1
			}
		}
	}
	index := map[string]int{}
	for _, c := range clusters {
		name := c.Name
		if label != "" {
			name = cmp.Or(c.Labels[label], "(none)")
		}
		i, known := index[name]
		if !known {
			i, index[name] = len(columns), len(columns)
			added := column{Name: name, State: c.State, Link: p.ClusterLink(name)}
			if label != "" {
				added.search = strings.TrimSpace(p.Params.Get("clusters") + " " + label + "=" + c.Labels[label])
				added.Link = p.With("clusters", added.search, "group", "", "groups-from", "", "clusters-from", "", "placements-from", "")
			}
			columns = append(columns, added)
		}
		columns[i].Members, columns[i].failing = append(columns[i].Members, c.Name), columns[i].failing+failing[c.Name]
	}
	rank := func(c column) int { return slices.Index(status.ClusterStates, cmp.Or(c.State, status.ClusterReady)) }
	slices.SortFunc(columns, func(a, b column) int {
		return cmp.Or(b.failing-a.failing, rank(a)-rank(b), cmp.Compare(a.Name, b.Name))
	})
	return columns
}
