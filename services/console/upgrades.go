package console

import (
	"context"
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/upgrade"
)

type upgradesPage struct {
	Sequences []upgrade.SequenceInfo
	Timelines []timeline
	// Clusters is filled on the page of one upgrade.
	Clusters []pennant.UpgradeClusterStatus
	Pager    pager
}

func loadUpgrades(ctx context.Context, p *page) (*upgradesPage, error) {
	d, name := new(upgradesPage), p.Params.Get("name")
	list, err := upgrade.List.Ask(ctx, p.source, upgrade.ListRequest{Name: name})
	if err != nil {
		return nil, err
	}
	if name != "" {
		d.Clusters, d.Pager = paged(p, "clusters", list[0].Clusters, 2*listPerPage)
	} else {
		active := slices.DeleteFunc(slices.Clone(list), func(u upgrade.Info) bool { return u.Ended() })
		ended := slices.DeleteFunc(list, func(u upgrade.Info) bool { return !u.Ended() })
		slices.Reverse(ended)
		list, d.Pager = paged(p, "upgrades", append(active, ended...), listPerPage)
		d.Sequences, err = upgrade.Sequences.Ask(ctx, p.source, upgrade.SequencesRequest{})
	}
	for i := range list {
		d.Timelines = append(d.Timelines, upgradeTimeline(p, &list[i]))
	}
	return d, err
}

func upgradeTimeline(p *page, u *upgrade.Info) timeline {
	t := timeline{
		Title: u.Name, Link: p.Link("upgrades", "name", u.Name), State: string(u.State), Message: u.Message,
		Detail: fmt.Sprintf("%s to %s, created %s", words(u.Type), u.Version, p.Ago(u.CreateTime)),
	}
	order := []pennant.UpgradeState{pennant.Succeeded, pennant.Running, pennant.Failed, pennant.Ineligible, pennant.Pending}
	for _, st := range u.Stages {
		state, by := u.StageState(&st)
		stage := timelineStage{Name: fmt.Sprint("Stage ", st.Number), State: string(state), SoakEnd: st.SoakEndTime.Time, Clusters: barOf(order, st.Clusters)}
		if by != "" {
			stage.Notes = []string{"skipped by " + by + " " + p.Ago(st.EndTime.Time)}
		} else if !st.EndTime.IsZero() {
			stage.Notes = []string{"ended " + p.Ago(st.EndTime.Time)}
		} else if st.SoakEndTime.IsZero() && st.SoakDuration != "0s" && !u.Ended() {
			stage.Notes = []string{"then soaks for " + string(st.SoakDuration)}
		}
		t.Stages = append(t.Stages, stage)
	}
	if by := u.By(); by != "" {
		t.Message = words(u.State) + " by " + by // The hub's own message says the same without the name.
	}
	t.Buttons = p.offer("upgrade-"+u.Name, fmt.Sprint("stage ", u.Stage), upgradeButtons(u)...)
	return t
}

func upgradeButtons(u *upgrade.Info) []button {
	control := func(label string, control events.UpgradeControl, stage int32) button {
		return commandButton(label, upgrade.Control, events.UpgradeControlled{Rollout: u.Name, Control: control, Stage: stage})
	}
	return []button{
		control("Resume", events.ResumeUpgrade, 0).primary().asking("Resume %s? Its clusters go on to %s.", u.Name, u.Version).done("Resumed %s.", u.Name),
		control("Pause", events.PauseUpgrade, 0).done("Paused %s.", u.Name),
		control(fmt.Sprint("Skip stage ", u.Stage), events.CompleteUpgrade, u.Stage).
			asking("Skip the remaining clusters and the soak of stage %d of %s?", u.Stage, u.Name).done("Skipped stage %d of %s.", u.Stage, u.Name),
		control("Cancel upgrade", events.CancelUpgrade, 0).danger().asking("Cancel %s? Clusters that are upgraded stay so.", u.Name).done("Cancelled %s.", u.Name),
	}
}
