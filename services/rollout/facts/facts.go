// Package facts is the rollout service's part of the fold: staged runs, pauses,
// rollbacks, held removals and which revisions were good.
package facts

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Rollouts holds staged runs and the controls on rollouts.
type Rollouts struct {
	Placements map[events.PlacementID]*Rollout `json:",omitempty"`
	Runs       map[events.Key]*Run             `json:",omitempty"`
	// RunsOf lists the runs that name a placement, oldest first, and Dependents
	// the placements that wait for it. It need not exist.
	RunsOf     map[events.PlacementID][]events.Key         `json:",omitempty"`
	Dependents map[events.PlacementID][]events.PlacementID `json:",omitempty"`
	// WindowsChanged is the last event, from feature level 2 on, that wrote or deleted a window.
	WindowsChanged uint64 `json:",omitempty"`
}

// Of returns the rollout service's facts in a state.
var Of = state.Register("rollout", 40, (*Rollouts).fold)

// Rollout is what is known of one placement's rollouts beyond its targets.
type Rollout struct {
	// Settings is the digest of the settings last released. Resent is the release that
	// last changed them, which took no cluster down.
	Settings events.Digest `json:",omitempty"`
	Resent   uint64        `json:",omitempty"`
	// Edition is the event that last changed the content: a new revision, or a
	// rendering that an edit of overrides changed. Rerendered is the basis of the
	// last rendering that followed such an edit.
	Edition    uint64 `json:",omitempty"`
	Rerendered uint64 `json:",omitempty"`

	// Good lists the retained revisions that went out in full, the latest last.
	Good []int `json:",omitempty"`
	// Updated holds the clusters that have moved on from the last good revision.
	Updated map[string]*Update `json:",omitempty"`

	// Probation is set while the verdict on the last good revision can be taken
	// back. Revoked is set from when one was, until another revision is good.
	Probation *Probation `json:",omitempty"`
	Revoked   bool       `json:",omitempty"`

	// Retargeted is the last event, other than an edition, that changed what the
	// clusters should have. Sent holds the aim under which each variant was last released.
	Retargeted uint64                   `json:",omitempty"`
	Sent       map[events.Digest]uint64 `json:",omitempty"`
	Healths

	Paused   *Act      `json:",omitempty"`
	Hotfix   *Hotfix   `json:",omitempty"`
	Rollback *Rollback `json:",omitempty"`
	// Undone is what a user last took back. It outlasts the rollback, until newer content goes out.
	Undone *Undone `json:",omitempty"`
	// TakenBack lists the retained revisions that a user has undone and not retried.
	TakenBack []int `json:",omitempty"`
	Brake     Brake

	// Active is the run that has begun and not ended; Last the latest that succeeded.
	Active events.Key `json:",omitempty"`
	Last   events.Key `json:",omitempty"`
	// Authors holds, for a staged placement, each user's last write that no run has carried yet.
	Authors map[string]uint64 `json:",omitempty"`
	// Made counts the runs that the hub has made. AutoRun marks the placement's state when
	// the latest automatic run began, so that only a later change starts another.
	Made    int  `json:",omitempty"`
	AutoRun Mark `json:",omitzero"`
}

// Act is something that a user did.
type Act struct {
	By     string    `json:"by"`
	Time   time.Time `json:"time"`
	Reason string    `json:"reason,omitempty"`
}

// Hotfix lets the present edition pass windows and freezes for a while.
type Hotfix struct {
	Act
	Until time.Time `json:"until"`
}

// Rollback is a return to an earlier revision.
type Rollback struct {
	events.RolledBack
	By   string    `json:"by,omitempty"`
	Time time.Time `json:"time"`
	// Renewed is set if the hub prolonged an undo, since a later edit still has the undone change.
	Renewed bool `json:"renewed,omitempty"`
}

// Mark tells whether anything that a run would roll out has changed.
type Mark struct {
	Edition    uint64
	Renders    int
	Generation int64
}

// Mark returns the placement's present mark.
func (r *Rollout) Mark(p *state.Placement) Mark { return Mark{r.Edition, p.Renders, p.Generation} }

// For returns a placement's rollout, which is never nil.
func (v *Rollouts) For(id events.PlacementID) *Rollout {
	if r := v.Placements[id]; r != nil {
		return r
	}
	return &Rollout{}
}

// Dependencies returns the placements that a placement's spec waits for.
func Dependencies(id events.PlacementID, spec *placement.PlacementSpec) (ids []events.PlacementID) {
	for _, dependency := range spec.Strategy.DependsOn {
		namespace := id.Namespace()
		if dependency.Scope == placement.DependencyCluster {
			namespace = ""
		}
		ids = append(ids, events.NewPlacementID(namespace, dependency.Name))
	}
	return ids
}

func (v *Rollouts) fold(s *state.Folding) {
	e := s.Event
	if s.Dropped() {
		return
	}
	switch d := e.Data.(type) {
	case *events.ObjectApplied, *events.ObjectDeleted:
		if change, ok := s.ObjectWritten(); ok {
			v.objectWritten(s, change)
			v.noteAuthor(s, change)
		}
	case *events.RevisionCut:
		if p := s.Placements[d.Placement]; p.Newest() != nil && p.Newest().Seq == e.Seq {
			v.of(p).edit(s, p)
		}
	case *events.Rendered:
		p := s.Placements[d.Placement]
		v.of(p).rendered(s, p, d)
	case *events.Scheduled:
		p := s.Placements[d.Placement]
		r := v.of(p)
		r.Brake.scheduled(d)
		r.Brake.deriveHeld(s, p, d)
		r.deriveGood(s, p)
	case *events.Released:
		p := s.Placements[d.Placement]
		v.released(s, p, d)
		if r := v.of(p); r.Rollback == nil && !p.External() && len(d.Variants) > 0 {
			r.forgetUndone(s, p)
		}
	case *events.DeletionReleased:
		v.deletionReleased(s, d)
	case *events.Withdrawn:
		v.withdrawn(s, s.Placements[d.Placement], d)
	case *events.Progressed:
		v.progressed(s, d)
	case *events.ClustersLost, *events.ClustersObserved, *events.ClustersResumed, *events.ClustersFlagged:
		v.livenessChanged(s)
	case *events.ListeningResumed:
		v.listeningResumed(s)
	default:
		v.foldControl(s, e)
		v.foldRun(s, e)
	}
	v.touchWaiting(s)
}

// of returns a placement's rollout to change it.
func (v *Rollouts) of(p *state.Placement) *Rollout {
	if v.Placements[p.ID] == nil {
		state.Put(&v.Placements, p.ID, &Rollout{})
	}
	return v.Placements[p.ID]
}

func (v *Rollouts) objectWritten(s *state.Folding, change state.ObjectChange) {
	if id, ok := change.Key.Placement(); ok {
		v.placementWritten(s, id, change)
	} else if _, ok := change.Key.Cluster(); ok && change.New == nil {
		v.livenessChanged(s)
	} else if IsStaged(change.Key, placement.KindStagedRun) {
		v.runWritten(s, change)
	} else if IsStaged(change.Key, placement.KindApprovalRequest) {
		v.requestWritten(s, change)
	} else if change.Key.GroupKind() == state.WindowKind {
		v.windowWritten(s)
	}
}

func (v *Rollouts) placementWritten(s *state.Folding, id events.PlacementID, change state.ObjectChange) {
	if change.Old != nil {
		for _, first := range Dependencies(id, &state.Decode[placement.ClusterResourcePlacement](change.Old).Spec) {
			removeFrom(v.Dependents, first, id)
		}
		if change.New == nil || change.New.UID != change.Old.UID {
			delete(v.Placements, id)
		}
	}
	if change.New != nil {
		if r := v.Placements[id]; r != nil && s.Features.Level() > 1 && applyStrategyChanged(change) {
			r.Hotfix = nil
		}
		for _, first := range Dependencies(id, s.Placements[id].Spec) {
			state.Put(&v.Dependents, first, append(v.Dependents[first], id))
		}
	}
	for _, key := range v.RunsOf[id] {
		if v.Runs[key].Result == "" {
			s.Touch(key)
		}
	}
}

func removeFrom[K, V comparable](lists map[K][]V, key K, value V) {
	if rest := slices.DeleteFunc(lists[key], func(other V) bool { return other == value }); len(rest) > 0 {
		lists[key] = rest
	} else {
		delete(lists, key)
	}
}

// edit begins a new edition. Under staged runs a rollback goes on until a run begins.
func (r *Rollout) edit(s *state.Folding, p *state.Placement) {
	r.Edition, r.Hotfix = s.Event.Seq, nil
	if r.Rollback != nil && !p.External() {
		r.endRollback(s, p)
	}
}

func (r *Rollout) rendered(s *state.Folding, p *state.Placement, d *events.Rendered) {
	if d.Partial {
		return // It gives no cluster anything yet.
	}
	basis := s.Event.Basis.Seq
	if p.OverridesChanged > r.Rerendered {
		r.Rerendered = basis
	}
	for _, revision := range d.Revisions {
		r.noteRendering(s, p, revision)
		if r.Rerendered == basis && revision.Index == p.Newest().Index {
			r.edit(s, p)
		}
	}
}

func (v *Rollouts) foldControl(s *state.Folding, e *events.Event) {
	control := func(ref events.PlacementRef, apply func(*state.Placement, *Rollout) bool) {
		s.Decision(ref, func(p *state.Placement) bool {
			if !apply(p, v.of(p)) {
				return false
			}
			s.Changed(p, state.RolloutChanged)
			s.Touch(v.of(p).Active)
			return true
		})
	}
	switch d := e.Data.(type) {
	case *events.RolloutPaused:
		control(d.PlacementRef, func(p *state.Placement, r *Rollout) bool {
			s.CloseGate(p)
			r.Paused = &Act{By: e.Author, Time: e.Time, Reason: d.Reason}
			return true
		})
	case *events.RolloutResumed:
		control(d.PlacementRef, func(p *state.Placement, r *Rollout) bool {
			r.resume(s, p, d.Retry)
			return true
		})
	case *events.HotfixAllowed:
		control(d.PlacementRef, func(_ *state.Placement, r *Rollout) bool {
			if d.Edition == r.Edition {
				r.Hotfix = &Hotfix{Act: Act{By: e.Author, Time: e.Time, Reason: d.Reason}, Until: d.Until}
			}
			return d.Edition == r.Edition
		})
	case *events.RemovalConfirmed:
		control(d.PlacementRef, func(p *state.Placement, r *Rollout) bool {
			r.Brake.confirm(p, d, e.Basis.Seq)
			return true
		})
	case *events.RemovalHeld:
		control(d.PlacementRef, func(_ *state.Placement, r *Rollout) bool {
			r.Brake.set(d.Of, e.Time)
			return true
		})
	case *events.RevisionRevoked:
		control(d.PlacementRef, func(p *state.Placement, r *Rollout) bool { return r.revoke(s, p, d.Revision) })
	case *events.RevisionProven:
		control(d.PlacementRef, func(p *state.Placement, r *Rollout) bool { return r.proven(s, p, d.Revision) })
	case *events.RolledBack:
		control(d.PlacementRef, func(p *state.Placement, _ *Rollout) bool { return v.goBack(s, p, d) })
	}
}

func (r *Rollout) resume(s *state.Folding, p *state.Placement, retry bool) {
	r.Paused = nil
	if retry {
		s.CloseGate(p) // What is in flight may carry on the rollback that this ends.
		r.endRollback(s, p)
		r.forgetUndone(s, p)
		r.TakenBack = slices.DeleteFunc(r.TakenBack, func(index int) bool { return index == p.Newest().Index })
		r.AutoRun = Mark{}
	}
}
