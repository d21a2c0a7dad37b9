package console

import (
	"context"
	"fmt"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/members"
	membersfacts "github.com/pennant-fleet/pennant/services/members/facts"
)

// keptList is a page of the objects that members have kept.
type keptList struct {
	Objects []keptObject
	Pager   pager
}

type keptObject struct {
	membersfacts.KeptObject
	Buttons *buttons
}

func loadKeptPage(ctx context.Context, p *page) (*keptList, error) {
	return loadKept(ctx, p, members.KeptRequest{})
}

func loadKept(ctx context.Context, p *page, req members.KeptRequest) (*keptList, error) {
	req.Namespace = p.Namespace
	all, err := members.Kept.Ask(ctx, p.source, req)
	d := new(keptList)
	all, d.Pager = paged(p, "kept", all, listPerPage)
	for _, o := range all {
		d.Objects = append(d.Objects, keptObject{o, keptButtons(p, o)})
	}
	return d, err
}

func keptButtons(p *page, o membersfacts.KeptObject) *buttons {
	dispose := func(disposal events.Disposal) button {
		return commandButton(string(disposal), members.Dispose, events.DisposalOrdered{
			Placement: o.Placement, Disposal: disposal,
			Groups: []events.KeptGroup{{Release: o.Release, Keys: []events.Key{o.Key}, Clusters: []string{o.Cluster}}},
		})
	}
	what := fmt.Sprintf("%s on %s", o.Key, o.Cluster)
	return p.offer(fmt.Sprintf("kept-%s/%s/%s", o.Placement, o.Cluster, o.Key), "",
		dispose(events.DisposalForget).asking("Leave %s there for good, and stop listing it?", what).done("Ordered the agent to forget %s.", what),
		dispose(events.DisposalDelete).danger().asking("Delete %s, with the data that it holds? This cannot be undone.", what).done("Ordered the agent to delete %s.", what))
}
