package console

import (
	"cmp"
	"context"
	"fmt"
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
	Buttons []button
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
	if err != nil {
		return nil, err
	}
	reports, part := paged(p, "rollouts", all.Items, listPerPage)
	d := &rolloutsPage{Pager: part}
	for i := range reports {
		d.Timelines = append(d.Timelines, rolloutTimeline(p, &reports[i]))
	}
	return d, nil
}

func rolloutTimeline(p *page, r *rollout.Report) timeline {
	t := timeline{
		Title: string(r.Placement), Link: p.Link("placement", "id", r.Placement),
		State: string(r.Phase), Message: r.Obstacle.Why, Until: r.Obstacle.Until, Buttons: rolloutButtons(r),
	}
	if r.Revision >= 0 {
		t.Detail = fmt.Sprintf("revision %d", r.Revision)
	}
	if r.Run != "" {
		t.Detail += ", run " + r.Run
	}
	if r.Paused != nil {
		t.Detail += ", paused by " + r.Paused.By
	}
	for _, st := range r.Stages {
		stage := timelineStage{Name: cmp.Or(st.Name, "All clusters"), State: st.State, SoakEnd: st.SoakEnd}
		stage.Clusters = barOf([]string{"Available", "Updating", "Failed", "Offline", "Pending"}, map[string]int{
			"Available": st.Done, "Updating": st.Updating, "Failed": st.Failed, "Offline": st.Offline,
			"Pending": st.Total - st.Done - st.Updating - st.Failed - st.Offline,
		})
		for _, approval := range st.Approvals {
			stage.Notes = append(stage.Notes, "approved by "+approval.By)
		}
		if st.Waived != nil {
			stage.Notes = append(stage.Notes, "completed by "+st.Waived.By)
		}
		t.Stages = append(t.Stages, stage)
	}
	return t
}

func rolloutButtons(r *rollout.Report) (buttons []button) {
	of := rollout.Ref{Placement: r.Placement}
	for _, a := range r.Approvals {
		buttons = append(buttons, newButton("Approve "+a.Stage, rollout.ApproveStage, rollout.ApproveRequest{Ref: of, Request: a.Request}).primary())
	}
	if r.Paused != nil {
		buttons = append(buttons, newButton("Resume", rollout.Resume, rollout.ResumeRequest{Ref: of}).primary())
	} else if r.Phase != rollout.Complete && r.Phase != rollout.RolledBack {
		buttons = append(buttons, newButton("Pause", rollout.Pause, rollout.PauseRequest{Ref: of}))
	}
	if r.LastGood != nil && r.Revision > 0 && r.Rollback == nil {
		buttons = append(buttons, newButton("Undo", rollout.Undo, rollout.UndoRequest{Ref: of}).
			asking("Return %s to the last good revision before revision %d?", r.Placement, r.Revision))
	}
	return buttons
}
