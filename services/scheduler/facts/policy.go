package facts

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Policies holds each placement's recent scheduling policies, oldest first.
type Policies map[events.PlacementID][]PolicyVersion

// PolicyVersion is a policy that the scheduler has answered.
type PolicyVersion struct {
	Index  int
	Digest events.Digest
	Policy *placement.Policy `json:",omitempty"`
	// Time is that of the first answer, and Generation that of the last.
	Time       time.Time
	Generation int64
}

// Last returns the policy that the scheduler last answered for a placement, or nil.
func (all Policies) Last(id events.PlacementID) *placement.Policy {
	if versions := all[id]; len(versions) > 0 {
		return versions[len(versions)-1].Policy
	}
	return nil
}

func (all *Policies) fold(s *state.Folding) {
	if d, ok := s.Event.Data.(*events.Scheduled); ok {
		if p := s.Placements[d.Placement]; p != nil && !p.SchedulePending() {
			all.note(p)
		}
	}
	if change, ok := s.ObjectWritten(); ok && !change.SameObject() {
		if id, isPlacement := change.Key.Placement(); isPlacement {
			delete(*all, id)
		}
	}
}

func (all *Policies) note(p *state.Placement) {
	versions := (*all)[p.ID]
	if n := len(versions); n == 0 || versions[n-1].Index != p.Schedule.PolicyIndex {
		versions = append(versions, PolicyVersion{Index: p.Schedule.PolicyIndex, Digest: p.Schedule.Policy, Time: p.Schedule.Time})
	}
	// The number of clusters changes within a version.
	newest := &versions[len(versions)-1]
	newest.Policy, newest.Generation = p.Spec.Policy, p.Generation
	state.Put(all, p.ID, state.LastOf(versions, p.Spec.HistoryLimit()))
}
