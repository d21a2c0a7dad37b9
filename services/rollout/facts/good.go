package facts

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// The holders of the pins that rollbacks need.
const (
	goodPin     = "good"
	rollbackPin = "rollback"
)

// Update is a cluster that has moved on from the last good revision.
type Update struct {
	// Before is the variant of that revision which it had, if it had one.
	Before events.Digest `json:",omitempty"`
	// Down is when the cluster, while reachable, stopped being available. It is zero
	// otherwise.
	Down time.Time `json:",omitzero"`
}

// LastGood returns the latest revision that went out in full, if any did.
func (r *Rollout) LastGood() (index int, found bool) {
	if len(r.Good) == 0 {
		return 0, false
	}
	return r.Good[len(r.Good)-1], true
}

// ReturnsToGood reports whether a rollback to the last good revision holds.
func (r *Rollout) ReturnsToGood() bool {
	good, found := r.LastGood()
	return found && r.Rollback != nil && r.Rollback.To == good
}

// UnderWay reports whether any rollout may have a soak or a deadline running. A
// hub that was away then says so, and members report before either counts.
func (v *Rollouts) UnderWay() bool {
	for _, r := range v.Placements {
		if r.Active != "" || len(r.Updated) > 0 && r.Rollback == nil {
			return true
		}
	}
	return false
}

func (v *Rollouts) released(s *state.Folding, p *state.Placement, d *events.Released) {
	r, sum := v.of(p), d.Settings.Sum()
	if r.Settings != "" && r.Settings != sum {
		r.Resent = s.Event.Seq
	}
	r.Settings = sum
	last := v.Runs[r.Last]
	r.forgetGone(p)
	for _, variant := range d.Variants {
		state.Put(&r.Sent, variant.ID, r.Aim())
		replaces := map[*state.Variant]bool{}
		for _, name := range variant.Clusters {
			if t := p.Targets[name]; t == nil || t.Release != s.Event.Seq {
				continue
			}
			before := s.Change.Streams[name].Placements[p.ID]
			if _, known := replaces[before]; !known && before != nil {
				replaces[before] = replacesPods(s.State, before, p.Variants[variant.ID])
			}
			if sent := p.Variants[variant.ID]; p.Targets[name].Overwrote == s.Event.Seq {
				// What ran there is not known, so any of its pods may be replaced.
				r.noteRelease(name, sent, runsPods(s.State, sent))
			} else {
				r.noteRelease(name, before, replaces[before] || r.owesPods(s.State, name, sent))
			}
			v.noteMember(s, p, name)
			if last == nil || last.Members[name] == nil || last.Members[name].Variant != variant.ID {
				r.noteUpdate(s, p, name)
			}
		}
	}
	r.pinGood(s, p)
}

func (r *Rollout) noteUpdate(s *state.Folding, p *state.Placement, cluster string) {
	good, found := r.LastGood()
	if !found {
		return
	}
	before, update := s.Change.Streams[cluster].Placements[p.ID], r.Updated[cluster]
	switch {
	case update != nil && before != nil:
		update.Down = s.Event.Time
	case before != nil && before.Revision == good:
		state.Put(&r.Updated, cluster, &Update{Before: before.ID, Down: s.Event.Time})
	case p.Variants[p.Targets[cluster].Variant].Revision != good:
		state.Put(&r.Updated, cluster, &Update{Down: s.Event.Time})
	default:
		delete(r.Updated, cluster)
	}
}

// pinGood keeps the last good revision, and the variants of it that updated
// clusters had, whatever the history limit.
func (r *Rollout) pinGood(s *state.Folding, p *state.Placement) {
	good, found := r.LastGood()
	if !found {
		return
	}
	variants := map[events.Digest]struct{}{}
	for _, update := range r.Updated {
		if update.Before != "" {
			variants[update.Before] = struct{}{}
		}
	}
	s.Pin(p, goodPin, state.Pin{Revision: good, Variants: state.SortedKeys(variants)})
}

func (v *Rollouts) withdrawn(s *state.Folding, p *state.Placement, d *events.Withdrawn) {
	r := v.of(p)
	active := v.Runs[r.Active]
	for _, name := range d.Clusters {
		if p.Targets[name] != nil {
			continue
		}
		delete(r.Updated, name)
		delete(r.Health, name)
		delete(r.Brake.Confirmed, name)
		if active != nil {
			active.Removed = append(active.Removed, name)
			s.Touch(active.Key)
		}
	}
}

func (v *Rollouts) progressed(s *state.Folding, d *events.Progressed) {
	for i := range d.Entries {
		entry := &d.Entries[i]
		p := s.Placements[entry.Placement]
		if p == nil {
			continue
		}
		r := v.of(p)
		for _, name := range entry.Clusters {
			t := p.Targets[name]
			if t == nil || t.Release != entry.Release {
				continue
			}
			r.noteReport(s, name, t)
			if update := r.Updated[name]; update != nil && t.Up() {
				update.Down = time.Time{}
			} else if update != nil && update.Down.IsZero() {
				update.Down = s.Event.Time
			}
			v.noteMember(s, p, name)
		}
		s.Touch(r.Active)
		if entry.Outcome.Phase == events.PhaseAvailable {
			r.deriveGood(s, p)
		}
	}
}

// livenessChanged restarts the deadline of a cluster that went or came back,
// and lets a rollout end without one that is gone.
func (v *Rollouts) livenessChanged(s *state.Folding) {
	for name, aspect := range s.Change.Clusters {
		if !aspect.Has(state.LivenessChanged) {
			continue
		}
		for _, id := range s.PlacementsOn(name) {
			if update := v.For(id).Updated[name]; update != nil && !update.Down.IsZero() {
				update.Down = s.Event.Time
			}
		}
	}
	for _, id := range state.SortedKeys(s.Change.Placements) {
		if p := s.Placements[id]; p != nil && p.Changed == s.Event.Seq {
			v.of(p).deriveGood(s, p)
			s.Touch(v.of(p).Active)
		}
	}
}

// listeningResumed restarts the deadline of a cluster that has not reported on
// its release, since the hub may have gone before sending it.
func (v *Rollouts) listeningResumed(s *state.Folding) {
	for id, r := range v.Placements {
		for name, update := range r.Updated {
			if t := s.ReleasedTo(id, name); t != nil && t.Outcome == nil {
				update.Down = s.Event.Time
			}
		}
	}
}

// Completed returns the revision that a rolling update has brought to every
// reachable cluster, if all of them report it available and it has yet to be
// recorded as good. Otherwise it returns nil.
func (r *Rollout) Completed(s *state.State, p *state.Placement) (revision *state.Revision) {
	if p.External() || len(r.Good) > 0 && len(r.Updated) == 0 || r.ReturnsToGood() {
		return nil
	}
	for name, t := range p.Targets {
		if !t.Scheduled() || !t.Released() || !s.Clusters[name].Reachable() {
			continue
		}
		if t.Phase() != events.PhaseAvailable || t.Interim != nil {
			return nil
		}
		index := p.Variants[t.Variant].Revision
		if revision == nil {
			revision = p.Revision(index)
		}
		if index != revision.Index || revision.Rendered != nil && revision.Rendered[name] != t.Variant {
			return nil
		}
	}
	// If all that remain have the last good revision, those that took a newer one are merely away.
	if good, found := r.LastGood(); found && revision != nil && good == revision.Index && revision != p.Newest() {
		return nil
	}
	return revision
}

// proven records a good revision, unless a user has gone back from it meanwhile.
func (r *Rollout) proven(s *state.Folding, p *state.Placement, index int) bool {
	if p.Revision(index) == nil || r.ReturnsToGood() {
		return false
	}
	r.setGood(s, p, index)
	return true
}

func (r *Rollout) setGood(s *state.Folding, p *state.Placement, index int) {
	r.beginProbation(s, index)
	r.Updated = nil
	r.Good = slices.DeleteFunc(r.Good, func(other int) bool { return other == index || p.Revision(other) == nil })
	r.Good = append(r.Good, index)
	r.pinGood(s, p)
}

func (v *Rollouts) rollBack(s *state.Folding, p *state.Placement, d *events.RolledBack) bool {
	r := v.of(p)
	if d.Edition != r.Edition || p.Revision(d.To) == nil {
		return false
	}
	r.Rollback = &Rollback{RolledBack: *d, By: s.Event.Author, Time: s.Event.Time}
	r.Retargeted = s.Event.Seq
	// Clusters that never had the revision need it rendered for them.
	s.Pin(p, rollbackPin, state.Pin{Revision: d.To, Render: true})
	if run := v.Runs[r.Active]; run != nil {
		v.end(s, run, events.RunRolledBack, d.Describe())
	}
	return true
}

func (r *Rollout) endRollback(s *state.Folding, p *state.Placement) {
	r.Rollback, r.Retargeted = nil, s.Event.Seq
	s.Unpin(p, rollbackPin)
}
