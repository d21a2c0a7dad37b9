package console

import (
	"cmp"
	"context"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/drift"
	driftfacts "github.com/pennant-fleet/pennant/services/drift/facts"
)

const endedEpisodes = 100

type driftPage struct {
	Open     int
	Episodes []episode
	Pager    pager
}

type episode struct {
	driftfacts.Episode
	State   string
	Buttons []button
}

func loadDrift(ctx context.Context, p *page) (*driftPage, error) {
	all, err := drift.Episodes.Ask(ctx, p.source, drift.Request{
		Namespace: p.Namespace, Placement: events.PlacementID(p.Params.Get("placement")), Ended: endedEpisodes,
	})
	if err != nil {
		return nil, err
	}
	d := new(driftPage)
	for _, e := range all {
		if e.Ended.IsZero() {
			d.Open++
		}
	}
	all, d.Pager = paged(p, "episodes", all, listPerPage)
	for _, e := range all {
		shown := episode{Episode: e, State: cmp.Or(string(e.Resolution), "Drifted")}
		if e.Ended.IsZero() {
			if e.Contested {
				shown.State = "Contested"
			}
			shown.Buttons = []button{newButton("Repair", drift.Repair, drift.Choice{Placement: e.Placement, Episodes: []uint64{e.ID}}).
				asking("Overwrite %s on %s with the hub's manifest?", e.Object.Key, e.Cluster)}
		}
		d.Episodes = append(d.Episodes, shown)
	}
	return d, nil
}
