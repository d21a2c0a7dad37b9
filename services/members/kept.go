package members

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
	"github.com/pennant-fleet/pennant/services/internal/version"
	"github.com/pennant-fleet/pennant/services/members/facts"
)

// firstDisposingAgent is the first release whose agents follow a disposal order.
const firstDisposingAgent = "v0.2.0"

// KeptRequest picks kept objects. An empty field picks all.
type KeptRequest struct {
	Placement events.PlacementID `json:"placement,omitempty"`
	// Namespace picks the ResourcePlacements in it, when no placement is named.
	Namespace string       `json:"namespace,omitempty"`
	Cluster   string       `json:"cluster,omitempty"`
	Objects   []events.Key `json:"objects,omitempty"`
}

func (req KeptRequest) picks(id events.PlacementID) bool {
	if req.Placement != "" {
		return id == req.Placement
	}
	return req.Namespace == "" || id.Namespace() == req.Namespace
}

// Kept lists the objects that members have kept, by cluster and placement.
var Kept = query.NewQuery(query.Query[KeptRequest, []facts.KeptObject]{
	Name: "kept",
	Needs: func(req KeptRequest) []query.Permission {
		if req.Placement != "" {
			return []query.Permission{query.OnPlacement("get", req.Placement)}
		}
		return query.OnPlacements(req.Namespace)
	},
	Answer: func(s *state.State, req KeptRequest, _ time.Time) ([]facts.KeptObject, error) {
		if req.Placement != "" && s.Leftovers[req.Placement] == nil {
			if _, err := query.FindPlacement(s, req.Placement); err != nil {
				return nil, err
			}
		}
		clusters := s.ClusterNames()
		if req.Cluster != "" {
			if tenancy.KnownMissing(s, cmp.Or(req.Placement.Namespace(), req.Namespace), req.Cluster) {
				return nil, query.NotFound("cluster", req.Cluster, nil)
			}
			clusters = []string{req.Cluster}
		}
		list := []facts.KeptObject{}
		for _, cluster := range clusters {
			for _, id := range s.PlacementsOn(cluster) {
				if req.picks(id) {
					list = append(list, facts.Kept(s, id, cluster)...)
				}
			}
		}
		return slices.DeleteFunc(list, func(o facts.KeptObject) bool { return len(req.Objects) > 0 && !slices.Contains(req.Objects, o.Key) }), nil
	},
})

// Dispose has members delete or forget kept objects. It is refused whole unless
// each is still kept under the release that the user saw.
var Dispose = query.NewCommand(query.Command[events.DisposalOrdered]{
	Name: "dispose",
	Needs: func(order events.DisposalOrdered) []query.Permission {
		return []query.Permission{query.OnPlacement("delete", order.Placement)}
	},
	Decide: func(s *state.State, order events.DisposalOrdered, now time.Time) ([]events.Data, error) {
		if order.Disposal != events.DisposalDelete && order.Disposal != events.DisposalForget {
			return nil, fmt.Errorf("a kept object can be deleted or forgotten, but not %.32q", order.Disposal)
		}
		empty := func(g events.KeptGroup) bool { return len(g.Keys) == 0 || len(g.Clusters) == 0 }
		if len(order.Groups) == 0 || slices.ContainsFunc(order.Groups, empty) {
			return nil, errors.New("name the kept objects and their clusters")
		}
		calendar := window.Load(s, pennant.ActivityRollouts, now)
		for _, group := range order.Groups {
			for _, name := range group.Clusters {
				if err := checkKept(s, order.Placement, name, group); err != nil {
					return nil, err
				}
				if err := checkDisposable(s.Clusters[name], order.Disposal, calendar); err != nil {
					return nil, fmt.Errorf("nothing is ordered, because of cluster %s: %w", name, err)
				}
			}
		}
		return []events.Data{&order}, nil
	},
})

func checkKept(s *state.State, id events.PlacementID, cluster string, group events.KeptGroup) error {
	kept := facts.Kept(s, id, cluster)
	for _, key := range group.Keys {
		if !slices.ContainsFunc(kept, func(o facts.KeptObject) bool { return o.Key == key && o.Release == group.Release }) {
			return fmt.Errorf("nothing is ordered, because %s on %s is no longer kept as it was listed; run the command again", key, cluster)
		}
	}
	return nil
}

func checkDisposable(c *state.Cluster, disposal events.Disposal, calendar *window.Calendar) error {
	switch agent := c.Facts.Agent; {
	case c.Held:
		return errors.New("it is held; see pennant resume")
	case version.Compare(agent, firstDisposingAgent) < 0 && !version.SameMinor(agent, firstDisposingAgent):
		return fmt.Errorf("its agent is at %s, and this needs %s", agent, firstDisposingAgent)
	}
	if why := calendar.Check(c.Labels).Why; why != "" && disposal == events.DisposalDelete {
		return errors.New(why)
	}
	return nil
}
