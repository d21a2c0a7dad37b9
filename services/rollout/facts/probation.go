package facts

import (
	"maps"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Probation holds what is needed to take back the verdict on the last good revision.
type Probation struct {
	// Seq is the event at which the revision was found good, and Since its time.
	Seq   uint64
	Since time.Time
	// Overrides is set if the revision was good before, with other overrides.
	Overrides bool `json:",omitempty"`
	// Before lists the clusters that had each variant of what was good before.
	Before map[events.Digest][]string `json:",omitempty"`
}

// beginProbation is called as a revision becomes good. One that a user went back to has none.
func (r *Rollout) beginProbation(s *state.Folding, index int) {
	r.Probation, r.Revoked = nil, false
	if r.Rollback != nil {
		return
	}
	good, found := r.LastGood()
	r.Probation = &Probation{Seq: s.Event.Seq, Since: s.Event.Time, Overrides: found && good == index}
	for _, name := range state.SortedKeys(r.Updated) {
		if before := r.Updated[name].Before; before != "" {
			state.Put(&r.Probation.Before, before, append(r.Probation.Before[before], name))
		}
	}
}

// MayLapse reports whether a report could take the verdict on the last good revision back.
func (r *Rollout) MayLapse() bool {
	if r.Probation == nil {
		return false
	}
	for _, h := range r.Health {
		if len(h.Faults) > 0 {
			return true
		}
	}
	return false
}

// WithoutLastGood returns what Good and Updated would be if the revision on probation had never been found good.
func (r *Rollout) WithoutLastGood(p *state.Placement) (good []int, updated map[string]*Update) {
	good = slices.Clone(r.Good)
	if !r.Probation.Overrides {
		good = good[:len(good)-1]
	}
	good = slices.DeleteFunc(good, func(index int) bool { return p.Revision(index) == nil })
	if len(good) == 0 {
		return nil, nil
	}
	last, before := good[len(good)-1], map[string]events.Digest{}
	for id, clusters := range r.Probation.Before {
		for _, name := range clusters {
			before[name] = id
		}
	}
	updated = maps.Clone(r.Updated)
	for name, t := range p.Targets {
		id, moved := before[name]
		if !t.Released() || !moved && (r.Probation.Overrides || p.Variants[t.Variant].Revision == last) {
			continue
		}
		update := &Update{}
		if variant := p.Variants[id]; variant != nil && variant.Revision == last {
			update.Before = id
		}
		if later := r.Updated[name]; later != nil {
			update.Down = later.Down
		} else if t.Outcome == nil {
			update.Down = t.ReleasedAt
		} else if !t.Up() {
			update.Down = t.Since
		}
		state.Put(&updated, name, update)
	}
	return good, updated
}

// revoke takes back the verdict on the last good revision, unless the placement has moved on.
func (r *Rollout) revoke(s *state.Folding, p *state.Placement, index int) bool {
	if good, found := r.LastGood(); !found || good != index || r.Probation == nil || r.Rollback != nil {
		return false
	}
	r.Good, r.Updated = r.WithoutLastGood(p)
	r.Probation, r.Revoked = nil, true
	s.Unpin(p, goodPin)
	r.pinGood(s, p)
	return true
}
