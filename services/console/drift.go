package console

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/edits"
	"github.com/pennant-fleet/pennant/services/drift"
	driftfacts "github.com/pennant-fleet/pennant/services/drift/facts"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

const endedEpisodes = 100

type driftPage struct {
	Open     int
	Episodes []episode
	Pager    pager
}

type episode struct {
	driftfacts.Episode
	// State is one word, and Story says who had a hand in it.
	State, Story string
	Buttons      *buttons
}

func loadDrift(ctx context.Context, p *page) (*driftPage, error) {
	all, err := drift.Episodes.Ask(ctx, p.source, drift.Request{
		Namespace: p.Namespace, Placement: p.placementID("placement"), Cluster: p.Params.Get("cluster"), Ended: endedEpisodes,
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
		shown := episode{Episode: e, State: cmp.Or(string(e.Resolution), "Drifted"), Buttons: driftButtons(ctx, p, e)}
		if e.Ended.IsZero() && e.Contested {
			shown.State = "Contested"
		}
		if e.RepairedBy+e.AcceptedBy != "" {
			shown.Story = drift.Describe(&e)
		}
		d.Episodes = append(d.Episodes, shown)
	}
	return d, nil
}

func driftButtons(ctx context.Context, p *page, e driftfacts.Episode) *buttons {
	choice := drift.Choice{Placement: e.Placement, Episodes: []uint64{e.ID}, Shown: drift.Sum(e)}
	what := fmt.Sprintf("%s on %s", e.Object.Key, e.Cluster)
	var list []button
	if !e.Unrepaired {
		list = append(list, commandButton("Repair", drift.Repair, choice).
			asking("Overwrite %s with the hub's manifest?", what).done("Ordered the agent to repair %s. The drift ends here when it has.", what))
	}
	// The hub makes no override of what cannot be accepted, such as a Secret's values.
	if overrides, err := drift.Overrides.Ask(ctx, p.source, choice); err == nil && e.Resolution != events.ResolvedMatching {
		o := overrides[0]
		list = append(list, editButton("Accept", accept, choice, append(edits.NeedsToSave(&o), query.OnPlacement("update", e.Placement))...).
			asking("Keep the member's values of %s, as the override %s?", what, o.Name).done("Wrote the override %s for %s.", o.Name, what))
	}
	var changes []string
	for _, field := range e.Object.Fields {
		changes = append(changes, field.Path+" = "+fields.Clip(cmp.Or(field.Member, "absent"), 40))
	}
	return p.offer(fmt.Sprint("drift-", e.ID), strings.Join(changes, ", "), list...)
}

// sides is a field's two values, for showing side by side.
type sides struct {
	Hub, Member side
	Note        string
}

// side is a value, cut where it begins and ends to differ from the other.
type side struct{ Before, Differs, After string }

// Absent reports whether this side lacks the field.
func (s side) Absent() bool { return s == side{} }

func sidesOf(field events.FieldDiff) sides {
	hub, member, note := drift.Sides(field)
	a, b := []rune(hub), []rune(member)
	start, end := 0, 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	for start+end < min(len(a), len(b)) && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	cut := func(text []rune) side {
		return side{string(text[:start]), string(text[start : len(text)-end]), string(text[len(text)-end:])}
	}
	return sides{cut(a), cut(b), note}
}
