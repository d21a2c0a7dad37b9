package console

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/services/rollout"
)

// timeline is a rollout of either kind, stage by stage.
type timeline struct {
	Title, Link, Detail string
	State, Message      string
	// Until is when the wait in Message ends by itself.
	Until   time.Time
	Stages  []timelineStage
	Buttons *buttons
	// Notes say who has stepped in.
	Notes []string
	// Report is set for a placement's rollout.
	Report *rollout.Report
}

type timelineStage struct {
	Name, State string
	Clusters    bar
	SoakEnd     time.Time
	Notes       []string
}

type rolloutsPage struct {
	Timelines []timeline
	Pager     pager
}

func loadRollouts(ctx context.Context, p *page) (*rolloutsPage, error) {
	all, err := rollout.AllReports(ctx, p.source, p.Namespace)
	return new(timelinesOf(p, all.Items)), err
}

func timelinesOf(p *page, reports []rollout.Report) (d rolloutsPage) {
	reports, d.Pager = paged(p, "rollouts", reports, listPerPage)
	for i := range reports {
		d.Timelines = append(d.Timelines, rolloutTimeline(p, &reports[i]))
	}
	return d
}

func rolloutTimeline(p *page, r *rollout.Report) timeline {
	t := timeline{
		Title: string(r.Placement), Link: p.PlacementLink(r.Placement), Report: r,
		State: string(r.Phase), Message: r.Obstacle.Why, Until: r.Obstacle.Until, Notes: rolloutNotes(p, r),
	}
	if r.Revision >= 0 {
		t.Detail = fmt.Sprintf("revision %d", r.Revision)
	}
	if r.Run != "" {
		t.Detail += ", run " + r.Run
	}
	t.Buttons = p.offer("rollout-"+t.Title, t.Detail, rolloutButtons(r)...)
	for _, st := range r.Stages {
		if st.Name == "" && st.Total == 0 {
			continue // A rolling update over no cluster has completed nothing.
		}
		stage := timelineStage{Name: cmp.Or(st.Name, "All clusters"), State: st.State, SoakEnd: st.SoakEnd}
		stage.Clusters = barOf([]string{"Available", "Updating", "Failed", "Offline", "Pending"}, map[string]int{
			"Available": st.Done, "Updating": st.Updating, "Failed": st.Failed, "Offline": st.Offline,
			"Pending": st.Total - st.Done - st.Updating - st.Failed - st.Offline,
		})
		for _, approval := range st.Approvals {
			stage.Notes = append(stage.Notes, "approved by "+approval.By)
		}
		if st.Waived != nil {
			stage.Notes = append(stage.Notes, "skipped by "+st.Waived.By+": "+st.Waived.Reason)
		}
		t.Stages = append(t.Stages, stage)
	}
	return t
}

func rolloutNotes(p *page, r *rollout.Report) (notes []string) {
	note := func(what, by string, when time.Time, reason string) {
		notes = append(notes, strings.TrimSuffix(fmt.Sprintf("%s by %s %s: %s", what, by, p.Ago(when), reason), ": "))
	}
	if r.Paused != nil {
		note("Paused", r.Paused.By, r.Paused.Time, r.Paused.Reason)
	}
	if r.Rollback != nil && r.Rollback.By != "" {
		note("Undone", r.Rollback.By, r.Rollback.Time, "")
	}
	if r.Hotfix != nil {
		note("Allowed as a hotfix", r.Hotfix.By, r.Hotfix.Time, r.Hotfix.Reason)
	}
	return notes
}
