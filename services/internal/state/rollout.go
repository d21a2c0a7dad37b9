package state

import "github.com/pennant-fleet/pennant/events"

// Rollouts holds staged runs and the controls on rollouts.
type Rollouts struct {
	Placements map[events.PlacementID]*Rollout `json:",omitempty"`
}

// Rollout is what is known of one placement's rollouts beyond its targets.
type Rollout struct {
	// Settings sums the settings last released. Resent is the release that last
	// changed them, which went to every cluster without taking any down.
	Settings events.Digest `json:",omitempty"`
	Resent   uint64        `json:",omitempty"`
}

// Of returns a placement's rollout, which is never nil.
func (v *Rollouts) Of(id events.PlacementID) *Rollout {
	if r := v.Placements[id]; r != nil {
		return r
	}
	return &Rollout{}
}

func (v *Rollouts) fold(s *State, e *events.Event) {
	switch d := e.Data.(type) {
	case *events.ObjectDeleted:
		if id, ok := d.Key.Placement(); ok {
			delete(v.Placements, id)
		}
	case *events.Released:
		if n := len(s.change.Dropped); n > 0 && s.change.Dropped[n-1] == e.Seq {
			return
		}
		r, sum := v.Of(d.Placement), d.Settings.Sum()
		if r.Settings != "" && r.Settings != sum {
			r.Resent = e.Seq
		}
		r.Settings = sum
		put(&v.Placements, d.Placement, r)
	}
}
