package console

import (
	"context"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/plan"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/override/render"
	"github.com/pennant-fleet/pennant/services/rollout"
)

const listPerPage = 20

type placementPage struct {
	queries.PlacementStatus
	Health bar
	// Rollout is nil for a placement that is deleted and not yet gone.
	Rollout *timeline

	Why                queries.Explanation
	Picked, Passed     []queries.ExplainedCluster
	Edits              []render.Edit
	Leftovers          []status.Leftover
	Revisions          []rollout.RevisionRecord
	Chosen             int
	Diff               plan.RevisionDiff
	DiffError          string
	PickedPager        pager
	PassedPager        pager
	EditPager, Leaving pager
}

func loadPlacement(ctx context.Context, p *page) (_ *placementPage, err error) {
	id, d := events.PlacementID(p.Params.Get("id")), new(placementPage)
	if d.PlacementStatus, err = queries.Placement.Ask(ctx, p.source, queries.PlacementRequest{Placement: id}); err != nil {
		return nil, err
	}
	d.Health = barOf(healths, d.Counts)
	d.Leftovers, d.Leaving = paged(p, "leftovers", d.PlacementStatus.Leaving, listPerPage)
	if d.Summary.Health == status.Removing || d.Summary.Health == status.Kept {
		return d, nil
	}
	report, err := rollout.Status.Ask(ctx, p.source, rollout.Ref{Placement: id})
	if err != nil {
		return nil, err
	}
	d.Rollout = new(rolloutTimeline(p, &report))
	if err := d.loadWhy(ctx, p); err != nil {
		return nil, err
	}
	return d, d.loadRevisions(ctx, p)
}

func (d *placementPage) loadWhy(ctx context.Context, p *page) (err error) {
	req := queries.ExplainRequest{Placement: d.Placement}
	if d.Why, err = queries.Explain.Ask(ctx, p.source, req); apierrors.IsForbidden(err) {
		req.PickedOnly = true
		d.Why, err = queries.Explain.Ask(ctx, p.source, req)
	}
	var picked, passed []queries.ExplainedCluster
	for _, c := range d.Why.Clusters {
		if c.Picked && c.Standing != nil {
			picked = append(picked, c)
		} else {
			passed = append(passed, c)
		}
	}
	slices.SortStableFunc(picked, func(a, b queries.ExplainedCluster) int { return a.Standing.Health.Compare(b.Standing.Health) })
	d.Picked, d.PickedPager = paged(p, "clusters", picked, listPerPage)
	d.Passed, d.PassedPager = paged(p, "others", passed, listPerPage)
	d.Edits, d.EditPager = paged(p, "edits", d.Why.Edits, listPerPage)
	return err
}

func (d *placementPage) loadRevisions(ctx context.Context, p *page) (err error) {
	if d.Revisions, err = rollout.History.Ask(ctx, p.source, rollout.Ref{Placement: d.Placement}); len(d.Revisions) == 0 {
		return err
	}
	slices.Reverse(d.Revisions)
	if d.Chosen, err = strconv.Atoi(p.Params.Get("revision")); err != nil {
		d.Chosen = d.Revisions[0].Revision
	}
	// The rest of the page is of use to someone who may not read manifests.
	if d.Diff, err = queries.RevisionDiff.Ask(ctx, p.source, queries.RevisionRequest{Placement: d.Placement, Revision: d.Chosen}); err != nil {
		d.DiffError = err.Error()
	}
	return nil
}
