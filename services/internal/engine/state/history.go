package state

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// overrideHistoryLimit is how many versions of an override are kept.
const overrideHistoryLimit = 10

// History keeps what the core of the state replaces or forgets.
type History struct {
	// Policies and Overrides hold the recent versions, oldest first.
	Policies  map[events.PlacementID][]PolicyVersion `json:",omitempty"`
	Overrides map[events.Key][]OverrideVersion       `json:",omitempty"`
	// Listening is when the hub last resumed listening for lost clusters.
	Listening time.Time `json:",omitzero"`
	// Mirrors keeps the last status that a member reported for a hub object.
	Mirrors Mirrors `json:",omitzero"`
}

// PolicyVersion is a policy that the scheduler has answered.
type PolicyVersion struct {
	Index  int
	Digest events.Digest
	Policy *placement.Policy `json:",omitempty"`
	// Time is that of the first answer, and Generation that of the last.
	Time       time.Time
	Generation int64
}

// OverrideVersion is one generation of an override.
type OverrideVersion struct {
	Index int64
	Spec  json.RawMessage
	Time  time.Time
}

// Policy returns the policy that the scheduler last answered for a placement, or nil.
func (h *History) Policy(id events.PlacementID) *placement.Policy {
	if versions := h.Policies[id]; len(versions) > 0 {
		return versions[len(versions)-1].Policy
	}
	return nil
}

func (h *History) fold(s *State, e *events.Event) {
	switch d := e.Data.(type) {
	case *events.ListeningResumed:
		h.Listening = e.Time
	case *events.Scheduled:
		if p := s.Placements[d.Placement]; p != nil && !p.SchedulePending() {
			h.notePolicy(p)
		}
	}
	if change, ok := s.objectWritten(e); ok {
		h.noteWrite(change)
	}
	h.Mirrors.fold(s, e)
}

func (h *History) noteWrite(change ObjectChange) {
	gone := change.Old == nil || change.New == nil || change.Old.UID != change.New.UID
	if id, isPlacement := change.Key.Placement(); isPlacement && gone {
		delete(h.Policies, id)
	}
	if gone {
		delete(h.Overrides, change.Key)
	}
	if isOverride(change.Key) && change.New != nil && (gone || change.Old.Generation != change.New.Generation) {
		h.noteOverride(change.New)
	}
}

func (h *History) notePolicy(p *Placement) {
	versions := h.Policies[p.ID]
	if n := len(versions); n == 0 || versions[n-1].Index != p.Schedule.PolicyIndex {
		versions = append(versions, PolicyVersion{Index: p.Schedule.PolicyIndex, Digest: p.Schedule.Policy, Time: p.Schedule.Time})
	}
	// The number of clusters changes within a version.
	newest := &versions[len(versions)-1]
	newest.Policy, newest.Generation = p.Spec.Policy, p.Generation
	put(&h.Policies, p.ID, lastOf(versions, p.Spec.HistoryLimit()))
}

func (h *History) noteOverride(o *Object) {
	var body struct{ Spec json.RawMessage }
	_ = json.Unmarshal(o.JSON, &body) // the core has read it
	versions := append(h.Overrides[o.Key], OverrideVersion{Index: o.Generation - 1, Spec: body.Spec, Time: o.Time})
	put(&h.Overrides, o.Key, lastOf(versions, overrideHistoryLimit))
}

func lastOf[T any](list []T, n int) []T { return slices.Delete(list, 0, max(0, len(list)-n)) }

// objectWritten returns what e did to an object, if it wrote or deleted one.
func (s *State) objectWritten(e *events.Event) (ObjectChange, bool) {
	var key events.Key
	switch d := e.Data.(type) {
	case *events.ObjectApplied:
		key = d.Key
	case *events.ObjectDeleted:
		key = d.Key
	default:
		return ObjectChange{}, false
	}
	for _, change := range slices.Backward(s.change.Objects) {
		if change.Key == key && change.Old != change.New {
			return change, true
		}
	}
	return ObjectChange{}, false
}

// put sets an entry of a map that may be nil, since a part starts from its zero value.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
