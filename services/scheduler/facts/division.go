package facts

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Turns keeps placements that are decided on one state from taking the same room.
// The first decision stands, and the others are made again one after another.
type Turns struct {
	// Promised is the last event that let a share grow.
	Promised uint64 `json:",omitempty"`
	// Waiting lists the placements whose decision came too late, the next first.
	Waiting []events.PlacementID `json:",omitempty"`
}

func (t *Turns) fold(s *state.Folding) {
	switch d := s.Event.Data.(type) {
	case *events.Divided:
		s.Decision(d.PlacementRef, func(p *state.Placement) bool { return t.divide(s, p, d) })
	case *events.ObjectDeleted:
		if id, isPlacement := d.Key.Placement(); isPlacement {
			t.leave(id)
		}
	}
}

func (t *Turns) divide(s *state.Folding, p *state.Placement, d *events.Divided) bool {
	if d.TakesRoom && t.Promised > s.Event.Basis.Seq || !s.Divide(p, d) {
		if !slices.Contains(t.Waiting, p.ID) {
			t.Waiting = append(t.Waiting, p.ID)
		}
		return false
	}
	if d.Promises {
		t.Promised = s.Event.Seq
	}
	t.leave(p.ID)
	return true
}

func (t *Turns) leave(id events.PlacementID) {
	t.Waiting = slices.DeleteFunc(t.Waiting, func(other events.PlacementID) bool { return other == id })
}

// Arrivals holds, for each placement that rebalances by itself, when clusters joined or
// came back. A cluster that kept its place through its silence is not among them.
type Arrivals map[events.PlacementID]map[string]time.Time

func (all *Arrivals) fold(s *state.Folding) {
	switch d := s.Event.Data.(type) {
	case *events.ClustersObserved:
		for _, observed := range d.Clusters {
			if s.Change.Clusters[observed.Name].Has(state.LivenessChanged) {
				all.arrive(s, s.Clusters[observed.Name])
			}
		}
	case *events.RebalanceRequested:
		for _, name := range d.Arrived {
			all.forget(d.Placement, name)
		}
	case *events.ObjectApplied, *events.ObjectDeleted:
		change, written := s.ObjectWritten()
		if id, isPlacement := change.Key.Placement(); written && isPlacement && (!change.SameObject() || !rebalances(s.Placements[id])) {
			delete(*all, id)
		} else if name, isCluster := change.Key.Cluster(); written && isCluster && change.New == nil {
			for id := range *all {
				all.forget(id, name)
			}
		}
	}
}

func rebalances(p *state.Placement) bool {
	return p.Spec.Policy != nil && p.Spec.Policy.Rebalance != nil
}

func (all *Arrivals) arrive(s *state.Folding, c *state.Cluster) {
	if c == nil {
		return
	}
	for id, p := range s.Placements {
		if !rebalances(p) {
			continue
		}
		t, clusters := p.Targets[c.Name], (*all)[id]
		// One that fell silent again before its rebalance starts its wait anew.
		if _, awaited := clusters[c.Name]; awaited || t == nil || !t.Scheduled() || slices.Contains(p.Dividing.Relieved, c.Name) {
			state.Put(&clusters, c.Name, s.Event.Time)
			state.Put(all, id, clusters)
		}
	}
}

func (all Arrivals) forget(id events.PlacementID, cluster string) {
	delete(all[id], cluster)
	if len(all[id]) == 0 {
		delete(all, id)
	}
}
