package state

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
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
	Verdicts map[string]Verdict `json:",omitempty"`
}

// Verdict is the judgement of one eviction.
type Verdict struct {
	events.EvictionVerdict
	Time time.Time
}

func (v *Evictions) fold(s *State, e *events.Event) {
	if d, ok := e.Data.(*events.EvictionJudged); ok && !v.judge(s, d) {
		s.change.Dropped = append(s.change.Dropped, e.Seq)
	}
	change, ok := s.objectWritten(e)
	if !ok || change.Key != EvictionKey(change.Key.Name()) {
		return
	}
	if change.Old != nil && change.New != nil && change.Old.UID == change.New.UID {
		return // the spec cannot change
	}
	if change.Old != nil {
		v.stopWaiting(change.Old)
		delete(v.Verdicts, change.Key.Name())
	}
	if change.New != nil {
		id := evicted(change.New)
		put(&v.Waiting, id, append(v.Waiting[id], change.Key.Name()))
	}
}

func evicted(eviction *Object) events.PlacementID {
	return events.PlacementID(Decode[placement.ClusterResourcePlacementEviction](eviction).Spec.PlacementName)
}

func (v *Evictions) stopWaiting(eviction *Object) {
	id := evicted(eviction)
	if rest := slices.DeleteFunc(v.Waiting[id], func(name string) bool { return name == eviction.Key.Name() }); len(rest) > 0 {
		v.Waiting[id] = rest
	} else {
		delete(v.Waiting, id)
	}
}

func (v *Evictions) judge(s *State, d *events.EvictionJudged) bool {
	o := s.Objects[EvictionKey(d.Eviction)]
	if _, judged := v.Verdicts[d.Eviction]; judged || o == nil || o.UID != d.EvictionUID {
		return false
	}
	if d.Executed {
		// The budget was counted at the basis. If the placement has moved on, it is counted again.
		p := s.Placements[d.Placement]
		if p == nil || p.UID != d.UID || p.Changed > s.event.Basis.Seq {
			return false
		}
		if p.Targets[d.Cluster] != nil {
			s.withdraw(p, d.Cluster)
			s.changed(p, ScheduleChanged|RolloutChanged)
		}
	}
	v.stopWaiting(o)
	put(&v.Verdicts, d.Eviction, Verdict{EvictionVerdict: d.EvictionVerdict, Time: s.event.Time})
	s.touch(o.Key)
	return true
}
