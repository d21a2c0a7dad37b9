package console

import (
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/rollout"
)

// shown ties a command to the content that a report is about.
func shown(r *rollout.Report) rollout.Ref {
	return rollout.Ref{Placement: r.Placement, Edition: r.Edition}
}

func rolloutButtons(r *rollout.Report) (list []button) {
	id, revision := r.Placement, r.Revision
	for _, a := range r.Approvals {
		effect := "start on"
		if a.When == "after" {
			effect = "go on past"
		}
		list = append(list, commandButton("Approve "+a.Stage, rollout.ApproveStage, rollout.ApproveRequest{Ref: shown(r), Request: a.Request, Revision: &a.Revision}).primary().
			asking("Let revision %d of %s %s stage %s?", a.Revision, id, effect, a.Stage).
			done("Approved stage %s for revision %d of %s.", a.Stage, a.Revision, id))
	}
	if held := r.Removal; held != nil {
		req := rollout.ConfirmRequest{Ref: shown(r), Clusters: held.Clusters, Empty: held.Empty, Objects: held.Objects}
		list = append(list, commandButton("Confirm removal", rollout.ConfirmRemoval, req).danger().
			asking("Go ahead with the removal %s, for %s?", held.Extent(), id).done("Confirmed the removal %s, for %s.", held.Extent(), id))
	}
	if r.Closed.Why != "" {
		list = append(list, hotfixButton(shown(r), rollout.DefaultHotfix, fmt.Sprintf("revision %d of %s", revision, id)))
	}
	list = append(list,
		commandButton("Resume", rollout.Resume, rollout.ResumeRequest{Ref: shown(r)}).primary().
			asking("Resume %s? Revision %d goes on to its clusters.", id, revision).done("Resumed %s at revision %d.", id, revision),
		commandButton("Pause", rollout.Pause, rollout.PauseRequest{Ref: rollout.Ref{Placement: id}}).done("Paused %s.", id),
		commandButton("Retry", rollout.Resume, rollout.ResumeRequest{Ref: shown(r), Retry: true}).
			asking("End the rollback of %s, and roll out revision %d again?", id, r.Newest).done("Revision %d of %s is tried again.", r.Newest, id))
	// Skipping a stage does not give the approval without which its clusters get nothing.
	unapproved := slices.ContainsFunc(r.Approvals, func(a rollout.PendingApproval) bool { return a.When == "before" })
	if at := slices.IndexFunc(r.Stages, func(st rollout.StageReport) bool { return !st.Passed() }); at >= 0 && r.Run != "" && !unapproved {
		stage := r.Stages[at].Name
		list = append(list, commandButton("Skip "+stage, rollout.WaiveStage, rollout.WaiveRequest{Ref: shown(r), Run: r.Run, Stage: stage, Reason: anyReason}).withReason().
			asking("Take revision %d of %s past stage %s, without its remaining clusters and its gates?", revision, id, stage).
			done("Skipped stage %s for revision %d of %s.", stage, revision, id))
	}
	if r.UndoTo != nil {
		list = append(list, undoButton(fmt.Sprint("Undo to revision ", *r.UndoTo), r, *r.UndoTo))
	}
	return list
}

func undoButton(label string, r *rollout.Report, to int) button {
	question := fmt.Sprintf("Take %s from revision %d to revision %d?", r.Placement, r.Revision, to)
	if to == r.Revision {
		question = fmt.Sprintf("Return %s to revision %d with the overrides that it had?", r.Placement, to)
	}
	return commandButton(label, rollout.Undo, rollout.UndoRequest{Ref: shown(r), From: &r.Revision, Revision: &to}).danger().
		asking("%s", question).done("%s is going to revision %d.", r.Placement, to)
}

func hotfixButton(of rollout.Ref, lasts time.Duration, what string) button {
	return commandButton("Allow as hotfix", rollout.AllowHotfix, rollout.HotfixRequest{Ref: of, Reason: anyReason, For: lasts}).withReason().
		asking("Let %s pass freezes and maintenance windows?", what).done("Allowed %s as a hotfix.", what)
}

// deletionButtons lets a deleted placement leave the clusters that a window or a freeze closes. Its
// hotfix lasts no time, so the hub refuses it if the placement has been applied again.
func deletionButtons(p *page, id events.PlacementID) *buttons {
	return p.offer("deletion-"+string(id), "", hotfixButton(rollout.Ref{Placement: id}, 0, "the deletion of "+string(id)))
}
