package facts

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// EvictionKey returns the key of a ClusterResourcePlacementEviction.
func EvictionKey(name string) events.Key {
	return events.NewKey(placement.Group, placement.KindEviction, "", name)
}

// Evictions holds the verdicts on evictions, and the evictions that await one.
type Evictions struct {
	// Waiting holds the names of each placement's unjudged evictions, oldest first.
	Waiting map[events.PlacementID][]string `json:",omitempty"`
	// Verdicts is keyed by the eviction's name.
	Verdicts map[string]Judged `json:",omitempty"`
}

// Judged is the verdict on one eviction, and when it was given.
type Judged struct {
	events.EvictionVerdict
	Time time.Time
}

func (v *Evictions) fold(s *state.Folding, e *events.Event) {
	if d, ok := e.Data.(*events.EvictionJudged); ok && !v.judge(s, d) {
		s.Drop()
	}
	change, ok := s.ObjectWritten()
	if !ok || change.Key != EvictionKey(change.Key.Name()) {
		return
	}
	if change.SameObject() {
		return // the spec cannot change
	}
	if change.Old != nil {
		v.stopWaiting(change.Old)
		delete(v.Verdicts, change.Key.Name())
	}
	if change.New != nil {
		id := evicted(change.New)
		state.Put(&v.Waiting, id, append(v.Waiting[id], change.Key.Name()))
	}
}

func evicted(eviction *state.Object) events.PlacementID {
	return events.PlacementID(state.Decode[placement.ClusterResourcePlacementEviction](eviction).Spec.PlacementName)
}

func (v *Evictions) stopWaiting(eviction *state.Object) {
	id := evicted(eviction)
	if rest := slices.DeleteFunc(v.Waiting[id], func(name string) bool { return name == eviction.Key.Name() }); len(rest) > 0 {
		v.Waiting[id] = rest
	} else {
		delete(v.Waiting, id)
	}
}

func (v *Evictions) judge(s *state.Folding, d *events.EvictionJudged) bool {
	o := s.Objects[EvictionKey(d.Eviction)]
	if _, judged := v.Verdicts[d.Eviction]; judged || o == nil || o.UID != d.EvictionUID {
		return false
	}
	if d.Executed {
		// The budget was counted at the basis. If the placement has moved on, it is counted again.
		p := s.Placements[d.Placement]
		if p == nil || p.UID != d.UID || p.Changed > s.Event.Basis.Seq {
			return false
		}
		if p.Targets[d.Cluster] != nil {
			s.Withdraw(p, d.Cluster)
			s.Changed(p, state.ScheduleChanged|state.RolloutChanged)
		}
	}
	v.stopWaiting(o)
	state.Put(&v.Verdicts, d.Eviction, Judged{EvictionVerdict: d.EvictionVerdict, Time: s.Event.Time})
	s.Touch(o.Key)
	return true
}
