package console

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/members"
)

// A cluster's page shows a few of its latest events, and does not search long for them.
const (
	clusterEvents   = 10
	clusterPatience = 2 * time.Second
)

type clusterPage struct {
	Name string
	// Detail is nil for a user who may not read the MemberCluster.
	Detail    *queries.ClusterDetail
	Cordoned  bool
	Resources []resourceRow
	Buttons   *buttons

	Health            bar
	Placed, Leftovers []queries.Target
	Kept              *keptList
	Entries           []entry

	PlacedPager, LeftoverPager pager
}

type resourceRow struct{ Name, Capacity, Allocatable, Available string }

func loadCluster(ctx context.Context, p *page) (*clusterPage, error) {
	d := &clusterPage{Name: p.Params.Get("name")}
	detail, refusal := queries.Cluster.Ask(ctx, p.source, queries.ClusterRequest{Cluster: d.Name})
	if refusal == nil {
		d.Detail, d.Cordoned, d.Resources = &detail, slices.Contains(detail.Taints, cluster.Cordon), resourceRows(&detail.Facts)
		d.Buttons = clusterButtons(p, &detail, d.Cordoned)
	} else if !apierrors.IsForbidden(refusal) {
		return nil, refusal
	}
	targets, err := queries.Targets.Ask(ctx, p.source, queries.TargetsRequest{Cluster: d.Name, Namespace: p.Namespace})
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	if len(targets) == 0 && refusal != nil {
		return nil, refusal
	}
	for _, t := range targets {
		if t.Standing != nil {
			d.Placed = append(d.Placed, t)
		}
		if t.Leftover != nil {
			d.Leftovers = append(d.Leftovers, t)
		}
	}
	d.Health = tally(status.Ranked, d.Placed, func(t queries.Target) status.Health { return t.Health })
	d.Placed, d.PlacedPager = paged(p, "placements", d.Placed, listPerPage)
	d.Leftovers, d.LeftoverPager = paged(p, "leftovers", d.Leftovers, listPerPage)
	if len(d.Leftovers) > 0 {
		if d.Kept, err = loadKept(ctx, p, members.KeptRequest{Cluster: d.Name}); err != nil {
			return nil, err
		}
	}
	return d, d.loadEntries(ctx, p)
}

func (d *clusterPage) loadEntries(ctx context.Context, p *page) (err error) {
	search, stop := context.WithTimeout(ctx, clusterPatience)
	defer stop()
	d.Entries, _, err = latest(search, p, p.Shown.Seq, events.ReplayOptions{Namespace: p.Namespace, Cluster: d.Name}, clusterEvents)
	if apierrors.IsForbidden(err) || search.Err() != nil {
		return nil
	}
	return err
}

func resourceRows(facts *events.Facts) (rows []resourceRow) {
	for _, name := range state.SortedKeys(facts.Capacity) {
		amount := func(sums map[string]resource.Quantity) string {
			sum, known := sums[name]
			switch {
			case !known:
				return ""
			case sum.Format == resource.BinarySI || name == "memory" || name == "ephemeral-storage":
				return fmt.Sprintf("%.1f GiB", sum.AsApproximateFloat64()/(1<<30))
			}
			return fmt.Sprintf("%.6g", sum.AsApproximateFloat64())
		}
		rows = append(rows, resourceRow{name, amount(facts.Capacity), amount(facts.Allocatable), amount(facts.Available)})
	}
	return rows
}

func clusterButtons(p *page, c *queries.ClusterDetail, cordoned bool) *buttons {
	needs := query.OnCluster("patch", c.Name)
	toggle := editButton("Cordon", cordon, cordonRequest{c.Name, true}, needs).
		asking("Keep new placements off %s? What is on it stays.", c.Name).done("Cordoned %s.", c.Name)
	if cordoned {
		toggle = editButton("Uncordon", cordon, cordonRequest{c.Name, false}, needs).
			asking("Let %s be picked again?", c.Name).done("Uncordoned %s.", c.Name)
	}
	return p.offer("cluster-"+c.Name, "", resumeClusterButton(members.HeldCluster{Name: c.Name, Differences: c.Differences}), toggle)
}

func resumeClusterButton(c members.HeldCluster) button {
	return commandButton("Resume", members.Resume, members.AsShown(c)).primary().
		asking("Let %s take what the hub has for it? It differs from the hub in %s.", c.Name, prose.Count(len(c.Differences), "placement")).done("Resumed %s.", c.Name)
}
