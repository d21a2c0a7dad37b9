package console

import (
	"context"
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
)

type upgradesPage struct {
	Sequences []query.SequenceInfo
	Timelines []timeline
	// Clusters is filled on the page of one upgrade.
	Clusters []pennant.UpgradeClusterStatus
	Pager    pager
}

func loadUpgrades(ctx context.Context, p *page) (*upgradesPage, error) {
	d, name := new(upgradesPage), p.Params.Get("name")
	list, err := query.Upgrades.Ask(ctx, p.source, query.UpgradesRequest{Name: name})
	if err != nil {
		return nil, err
	}
	if name != "" {
		d.Clusters, d.Pager = paged(p, "clusters", list[0].Clusters, 2*listPerPage)
	} else {
		active := slices.DeleteFunc(slices.Clone(list), func(u query.UpgradeInfo) bool { return u.Ended() })
		ended := slices.DeleteFunc(list, func(u query.UpgradeInfo) bool { return !u.Ended() })
		slices.Reverse(ended)
		list, d.Pager = paged(p, "upgrades", append(active, ended...), listPerPage)
		d.Sequences, err = query.Sequences.Ask(ctx, p.source, query.SequencesRequest{})
	}
	for i := range list {
		d.Timelines = append(d.Timelines, upgradeTimeline(p, &list[i]))
	}
	return d, err
}

func upgradeTimeline(p *page, u *query.UpgradeInfo) timeline {
	t := timeline{
		Title: u.Name, Link: p.Link("upgrades", "name", u.Name), State: string(u.State), Message: u.Message,
		Detail: fmt.Sprintf("%s to %s, created %s", words(u.Type), u.Version, p.Ago(u.CreateTime)),
	}
	order := []pennant.UpgradeState{pennant.Succeeded, pennant.Running, pennant.Failed, pennant.Ineligible, pennant.Pending}
	for _, st := range u.Stages {
		stage := timelineStage{Name: fmt.Sprint("Stage ", st.Number), State: string(st.State), SoakEnd: st.SoakEndTime.Time, Clusters: barOf(order, st.Clusters)}
		if !st.EndTime.IsZero() {
			stage.Notes = []string{"ended " + p.Ago(st.EndTime.Time)}
		} else if st.SoakEndTime.IsZero() && st.SoakDuration != "0s" && !u.Ended() {
			stage.Notes = []string{"then soaks for " + string(st.SoakDuration)}
		}
		t.Stages = append(t.Stages, stage)
	}
	if !u.Ended() {
		t.Buttons = upgradeButtons(u)
	}
	return t
}

func upgradeButtons(u *query.UpgradeInfo) []button {
	control := func(label string, control events.UpgradeControl, stage int32) button {
		return newButton(label, query.ControlUpgrade, events.UpgradeControlled{Rollout: u.Name, Control: control, Stage: stage})
	}
	buttons := []button{control("Pause", events.PauseUpgrade, 0)}
	if u.State == pennant.Paused {
		buttons[0] = control("Resume", events.ResumeUpgrade, 0).primary()
	}
	if u.Stage > 0 {
		buttons = append(buttons, control(fmt.Sprint("Complete stage ", u.Stage), events.CompleteUpgrade, u.Stage).
			asking("Skip the remaining clusters and the soak of stage %d of %s?", u.Stage, u.Name))
	}
	return append(buttons, control("Cancel", events.CancelUpgrade, 0).asking("Cancel %s? Clusters that are upgraded stay so.", u.Name))
}
