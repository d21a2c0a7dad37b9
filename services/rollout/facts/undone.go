package facts

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// The holders of the pins that keep the manifests of an undone change.
const (
	undoneFromPin = "undone-from"
	undoneToPin   = "undone-to"
)

// decidedByHub is the source of the rollout service's own events.
const decidedByHub = "rollout"

// Undone is a change that a user has taken back.
type Undone struct {
	// To is the revision that they went back to.
	To      int
	Changes []UndoneChange
}

// UndoneChange is what an undone change did to one object.
type UndoneChange struct {
	Key events.Key
	// Cluster is set for a change that overrides made, and is one that got it.
	Cluster string `json:",omitempty"`
	// Before and After are the object's manifests. Either is empty where there was no object.
	Before, After events.Digest `json:",omitempty"`
}

// goBack folds a rollback. A user's own voids the releases that are in flight, and
// the hub's gives way to a pause or an undo that came first.
func (v *Rollouts) goBack(s *state.Folding, p *state.Placement, d *events.RolledBack) bool {
	byHub := s.Event.Source == decidedByHub
	if byHub && s.GateClosedSinceBasis(p) || !v.rollBack(s, p, d) {
		return false
	}
	r := v.of(p)
	switch {
	case d.Automatic:
	case byHub:
		r.Rollback.Renewed = true
	default:
		s.CloseGate(p)
		from := p.Newest()
		if ran := p.Revision(d.From); p.External() && ran != nil {
			from = ran
		}
		r.noteUndone(s, p, from, p.Revision(d.To))
	}
	return true
}

func (r *Rollout) noteUndone(s *state.Folding, p *state.Placement, from, to *state.Revision) {
	r.Undone = &Undone{To: to.Index}
	r.TakenBack = slices.DeleteFunc(append(r.TakenBack, from.Index), func(index int) bool { return index == to.Index || p.Revision(index) == nil })
	noted := map[events.Key]bool{}
	note := func(cluster string, before, after []events.ManifestRef) {
		for _, change := range differences(before, after) {
			change.Cluster = cluster
			if !noted[change.Key] {
				noted[change.Key] = true
				r.Undone.Changes = append(r.Undone.Changes, change)
			}
		}
	}
	note("", to.Objects, from.Objects)
	// What else differs on the updated clusters is the work of overrides.
	variants := map[events.Digest]struct{}{}
	for _, cluster := range state.SortedKeys(r.Updated) {
		before, t := p.Variants[r.Updated[cluster].Before], p.Targets[cluster]
		if before == nil || t == nil || !t.Released() {
			continue
		}
		if _, seen := variants[t.Variant]; !seen {
			variants[t.Variant], variants[before.ID] = struct{}{}, struct{}{}
			note(cluster, before.Objects(), p.Variants[t.Variant].Objects())
		}
	}
	// A pin changes which revisions are retained, which feature level 1 has fixed.
	if s.Features.Level() > 1 {
		s.Pin(p, undoneFromPin, state.Pin{Revision: from.Index, Variants: state.SortedKeys(variants)})
		s.Pin(p, undoneToPin, state.Pin{Revision: to.Index})
	}
}

// differences lists, sorted by key, the objects in which two lists of manifests differ.
func differences(before, after []events.ManifestRef) (list []UndoneChange) {
	all := map[events.Key]UndoneChange{}
	for _, ref := range before {
		all[ref.Key] = UndoneChange{Key: ref.Key, Before: ref.Digest}
	}
	for _, ref := range after {
		all[ref.Key] = UndoneChange{Key: ref.Key, Before: all[ref.Key].Before, After: ref.Digest}
	}
	for _, key := range state.SortedKeys(all) {
		if change := all[key]; change.Before != change.After {
			list = append(list, change)
		}
	}
	return list
}

// forgetUndone lets the undone change go out. A decision from before the latest edit
// cannot: it was part of the rollback that the edit has ended.
func (r *Rollout) forgetUndone(s *state.Folding, p *state.Placement) {
	if s.Event.Source == decidedByHub && s.Event.Basis.Seq < r.Edition {
		return
	}
	r.Undone = nil
	s.Unpin(p, undoneFromPin)
	s.Unpin(p, undoneToPin)
}
