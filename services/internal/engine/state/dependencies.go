package state

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/kube/references"
)

// The selector decides what a placement's dependencies are, and records what it looked
// for. This file tells from that record which writes concern the placement.

// dependsOn reports whether p takes o, which may be nil, as a dependency. An envelope
// never is one, since it is not placed under its own key.
func (s *State) dependsOn(p *Placement, o *Object) bool {
	if o == nil || len(o.Placed) == 0 || o.Placed[0].Key != o.Key || !p.Spec.Dependencies.Wants(o.Key.Kind(), o.Key.Name()) {
		return false
	}
	_, named := slices.BinarySearch(p.Dependencies.Named, o.Key)
	return named || references.Manifests(s.Manifest).PointsAt(o.Placed[0], p.Dependencies.Workloads)
}

// recheckDependencies asks again if an answer that changes the record may have missed a
// write. What was written while the selector decided was checked against the former record.
func (s *Folding) recheckDependencies(p *Placement, d *events.RevisionCut) {
	if d.Dependencies != nil && s.Written["api"] > s.Event.Basis.Seq {
		s.AskSelector(p)
	}
}

// AskSelector asks the selector to look at a placement again.
func (s *Folding) AskSelector(p *Placement) {
	p.Selection.ask(s.Event)
	s.Changed(p, SelectionAsked)
}

// MissingDependencies describes what the placement's newest revision needs and lacks.
func (p *Placement) MissingDependencies() []string {
	if p.Selection.Pending() || p.Invalid != "" {
		return nil
	}
	return p.Dependencies.Missing
}
