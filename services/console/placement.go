package console

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/pennant-fleet/pennant/services/api/plan"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/members"
	"github.com/pennant-fleet/pennant/services/override/render"
	"github.com/pennant-fleet/pennant/services/rollout"
)

const listPerPage = 20

type placementPage struct {
	queries.PlacementStatus
	Health bar
	// Rollout is nil for a placement that is deleted and not yet gone. That has Deletion instead.
	Rollout  *timeline
	Deletion *buttons

	Why            queries.Explanation
	Picked, Passed []queries.ExplainedCluster
	Edits          editList
	Replicas       replicaList
	Leftovers      []status.Leftover
	Kept           *keptList

	Revisions []rollout.RevisionRecord
	// Chosen is the revision whose diff is shown, and that Return goes to.
	Chosen    rollout.RevisionRecord
	Return    *buttons
	Diff      plan.RevisionDiff
	DiffError string

	PickedPager, PassedPager, LeftoverPager pager
}

// editList is a page of what overrides do.
type editList struct {
	Edits []render.Edit
	Pager pager
}

func editsOf(p *page, all []render.Edit) (d editList) {
	d.Edits, d.Pager = paged(p, "edits", all, listPerPage)
	return d
}

func loadPlacement(ctx context.Context, p *page) (_ *placementPage, err error) {
	id, d := p.placementID("id"), new(placementPage)
	if d.PlacementStatus, err = queries.Placement.Ask(ctx, p.source, queries.PlacementRequest{Placement: id}); err != nil {
		return nil, err
	}
	d.Health = barOf(status.Ranked, d.Counts)
	d.Leftovers, d.LeftoverPager = paged(p, "leftovers", d.Leaving, listPerPage)
	if d.Summary.Kept > 0 {
		if d.Kept, err = loadKept(ctx, p, members.KeptRequest{Placement: id}); err != nil {
			return nil, err
		}
	}
	if d.Summary.Health == status.Removing || d.Summary.Health == status.Kept {
		d.Deletion = deletionButtons(p, id)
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
	d.Why, _, err = queries.ExplainAllowed(ctx, p.source, queries.ExplainRequest{Placement: d.Placement})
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
	d.Edits, d.Replicas = editsOf(p, d.Why.Edits), replicasOf(p, d.Why.Shares)
	return err
}

func (d *placementPage) loadRevisions(ctx context.Context, p *page) (err error) {
	if d.Revisions, err = rollout.History.Ask(ctx, p.source, rollout.Ref{Placement: d.Placement}); len(d.Revisions) == 0 {
		return err
	}
	slices.Reverse(d.Revisions)
	at := slices.IndexFunc(d.Revisions, func(r rollout.RevisionRecord) bool { return strconv.Itoa(r.Revision) == p.Params.Get("revision") })
	d.Chosen = d.Revisions[max(at, 0)]
	if report := d.Rollout.Report; d.Chosen.Revision != report.Revision {
		d.Return = p.offer("return", d.Rollout.Detail, undoButton(fmt.Sprint("Go to revision ", d.Chosen.Revision), report, d.Chosen.Revision))
	}
	// The rest of the page is of use to someone who may not read manifests.
	if d.Diff, err = queries.RevisionDiff.Ask(ctx, p.source, queries.RevisionRequest{Placement: d.Placement, Revision: d.Chosen.Revision}); err != nil {
		d.DiffError = err.Error()
	}
	return nil
}
