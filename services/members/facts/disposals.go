package facts

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// LastReport returns a cluster's current release or withdrawal of a placement,
// and its report on that. The release is 0 if there is none, and the outcome may be nil.
func LastReport(s *state.State, id events.PlacementID, cluster string) (uint64, *events.Outcome) {
	if leftover := s.Leftovers[id][cluster]; leftover != nil {
		return leftover.Release, leftover.Outcome
	}
	if target := s.ReleasedTo(id, cluster); target != nil {
		return target.Release, target.Outcome
	}
	return 0, nil
}

// foldDisposals keeps each cluster's open orders about kept objects.
func foldDisposals(s *state.Folding) {
	switch d := s.Event.Data.(type) {
	case *events.DisposalOrdered:
		for _, group := range d.Groups {
			order := events.DisposalOrder{Seq: s.Event.Seq, Placement: d.Placement, Release: group.Release, Disposal: d.Disposal, Keys: group.Keys}
			for _, name := range group.Clusters {
				if c := s.Clusters[name]; c != nil && isOpen(s.State, name, order) {
					c.Orders.Disposals = append(without(c.Orders.Disposals, order), order)
					s.StreamChanged(c)
				}
			}
		}
	case *events.Progressed:
		for _, entry := range d.Entries {
			for _, name := range entry.Clusters {
				closeDisposals(s, name)
			}
		}
	}
}

// without returns a copy of orders less the objects about which a newer order decides.
func without(orders []events.DisposalOrder, newer events.DisposalOrder) (rest []events.DisposalOrder) {
	for _, order := range orders {
		if order.Placement == newer.Placement {
			order.Keys = slices.DeleteFunc(slices.Clone(order.Keys), func(key events.Key) bool { return slices.Contains(newer.Keys, key) })
		}
		if len(order.Keys) > 0 {
			rest = append(rest, order)
		}
	}
	return rest
}

// isOpen reports whether an order is about the cluster's current release, and one of its objects is still there.
func isOpen(s *state.State, cluster string, order events.DisposalOrder) bool {
	release, outcome := LastReport(s, order.Placement, cluster)
	return release == order.Release && outcome != nil &&
		slices.ContainsFunc(outcome.Problems, func(p events.Problem) bool { return p.Lingers() && slices.Contains(order.Keys, p.Key) })
}

func closeDisposals(s *state.Folding, cluster string) {
	c := s.Clusters[cluster]
	if c == nil {
		return
	}
	var open []events.DisposalOrder
	for _, order := range c.Orders.Disposals {
		if isOpen(s.State, cluster, order) {
			open = append(open, order)
		}
	}
	if len(open) < len(c.Orders.Disposals) {
		c.Orders.Disposals = open
		s.StreamChanged(c)
	}
}

// KeptObject is an object that a placement no longer wants, and that a member has kept.
type KeptObject struct {
	Placement events.PlacementID `json:"placement"`
	Cluster   string             `json:"cluster"`
	Key       events.Key         `json:"key"`
	// Release is the release or withdrawal under which it was kept.
	Release uint64 `json:"release"`
	// Message says why.
	Message string `json:"message,omitempty"`
	// Ordered is a user's decision that the member has not carried out.
	Ordered events.Disposal `json:"ordered,omitempty"`
}

// Kept lists what a cluster has kept of a placement.
func Kept(s *state.State, id events.PlacementID, cluster string) (list []KeptObject) {
	release, outcome := LastReport(s, id, cluster)
	if outcome == nil {
		return nil
	}
	for _, problem := range outcome.Problems {
		if !problem.Kept() {
			continue
		}
		kept := KeptObject{Placement: id, Cluster: cluster, Key: problem.Key, Release: release, Message: problem.Message}
		for _, order := range s.Clusters[cluster].Orders.Disposals {
			if order.Placement == id && order.Release == release && slices.Contains(order.Keys, problem.Key) {
				kept.Ordered = order.Disposal
			}
		}
		list = append(list, kept)
	}
	return list
}
