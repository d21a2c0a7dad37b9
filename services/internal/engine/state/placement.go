package state

import (
	"reflect"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// Placement is a ClusterResourcePlacement or a ResourcePlacement, and all that
// has been decided about it.
type Placement struct {
	ID         events.PlacementID
	UID        string
	Generation int64
	// Spec and Selectors are read from the object, and never changed in place.
	Spec      *placement.PlacementSpec `json:"-"`
	Selectors []Selector               `json:"-"`
	// Written is when the spec last changed. Changed is the sequence of the last event
	// that affected the placement.
	Written time.Time
	Changed uint64

	// Selection and Rendering say whether the selector and the override service have seen
	// the latest change to their inputs.
	Selection, Rendering Question
	// Invalid and Unmatched are from the selector's last answer.
	Invalid   string   `json:",omitempty"`
	Unmatched []string `json:",omitempty"`
	// Dependencies is the selector's last record of them, and never changed in place.
	Dependencies events.Dependencies `json:",omitzero"`
	// OverridesChanged is the last event that changed an applicable override.
	OverridesChanged uint64 `json:",omitempty"`
	// Superseded keeps replaced manifests stored, since a revision that the selector is
	// still appending may name them.
	Superseded []Superseded `json:",omitempty"`
	// Staged keeps manifests that the override service has stored until its next Rendered
	// event uses them.
	Staged []events.ManifestRef `json:",omitempty"`

	// Revisions is the retained history, oldest first.
	Revisions []*Revision
	Variants  map[events.Digest]*Variant
	// Renders counts Rendered events. A variant that goes unused for a few of them is
	// dropped.
	Renders int
	// Pins keeps revisions and variants from being dropped while something, such as a
	// staged run, needs them. The key names that holder.
	Pins map[string]Pin

	Schedule Schedule
	// Dividing holds the shares of a placement whose replicas are divided.
	Dividing  Dividing  `json:",omitzero"`
	Rebalance Rebalance `json:",omitzero"`
	// Targets holds the clusters that are scheduled or not yet withdrawn.
	Targets PerCluster[*Target]
	// Settings are those last released. They hold for every target without interim ones.
	Settings *events.Settings `json:",omitempty"`
	// GateClosed is the last event that may have closed a gate, such as a pause or
	// a new freeze. It stays 0 at feature level 1.
	GateClosed uint64 `json:",omitempty"`
	// Tenancy is set once the placement is a tenant's, or has held what one wrote. It is never changed in place.
	Tenancy *events.Tenancy `json:",omitempty"`

	key events.Key
	// epoch is the state's when the placement's contents were last copied; see Own.
	epoch uint64
}

// Question tracks whether a service has caught up with its inputs.
type Question struct {
	// Asked is the last event that changed an input.
	Asked uint64
	// Answered is the last event that the service had seen when it last decided.
	Answered uint64
	// Time is when either last happened.
	Time time.Time
}

// Pending reports whether an answer is owed.
func (q Question) Pending() bool { return q.Asked > q.Answered }

func (q *Question) ask(e *events.Event)    { q.Asked, q.Time = e.Seq, e.Time }
func (q *Question) answer(e *events.Event) { q.Answered, q.Time = e.Basis.Seq, e.Time }

// Ref names the placement in a decision.
func (p *Placement) Ref() events.PlacementRef {
	return events.PlacementRef{Placement: p.ID, UID: p.UID}
}

// External reports whether only staged runs release the placement.
func (p *Placement) External() bool { return p.Spec.Strategy.Type == placement.External }

// SchedulePending reports whether the scheduler has yet to see the spec, or a request to rebalance.
func (p *Placement) SchedulePending() bool {
	return p.Schedule.Generation != p.Generation || p.RebalancePending()
}

// Pending reports whether selector, scheduler or override owes an answer.
func (p *Placement) Pending() bool {
	return p.Selection.Pending() || p.SchedulePending() || p.Rendering.Pending() || p.Dividing.Pending()
}

func (s *Folding) placementWritten(id events.PlacementID, o *Object) {
	p := s.Placements[id]
	if p != nil && (o == nil || o.UID != p.UID) {
		s.removePlacement(p)
		p = nil
	}
	if o == nil {
		return
	}
	if p == nil {
		p = &Placement{
			ID: id, UID: o.UID, key: o.Key,
			Variants: map[events.Digest]*Variant{}, Targets: map[string]*Target{}, Pins: map[string]Pin{},
		}
		s.Placements[id] = p
	} else if p.Generation == o.Generation {
		return
	}
	before := p.Spec
	s.unindexSpec(p)
	s.readSpec(p, o)
	p.Generation, p.Written = o.Generation, s.Event.Time
	s.Changed(p, SpecChanged)
	// An override that sets a count fails only where counts are divided.
	if before != nil && before.Policy.Divides() != p.Spec.Policy.Divides() {
		s.askRender(p)
	}
	if before == nil || !reflect.DeepEqual(before.ResourceSelectors, p.Spec.ResourceSelectors) || !reflect.DeepEqual(before.Dependencies, p.Spec.Dependencies) {
		s.AskSelector(p)
	}
}

func (s *State) readSpec(p *Placement, o *Object) {
	// The two kinds share their spec.
	p.Spec = &Decode[placement.ClusterResourcePlacement](o).Spec
	p.Selectors = compileSelectors(p.Spec.ResourceSelectors)
	for _, name := range p.watched() {
		s.selecting.add(name, p.ID)
	}
	if p.Spec.Policy.CountsRoom() {
		s.countingRoom[p.ID] = struct{}{}
	}
}

func (s *State) unindexSpec(p *Placement) {
	for _, name := range p.watched() {
		s.selecting.remove(name, p.ID)
	}
	delete(s.countingRoom, p.ID)
}

// removePlacement withdraws a deleted placement from all its clusters.
func (s *Folding) removePlacement(p *Placement) {
	for _, cluster := range SortedKeys(p.Targets) {
		s.Withdraw(p, cluster)
	}
	for _, revision := range p.Revisions {
		s.releaseRevision(revision)
	}
	for _, variant := range p.Variants {
		s.releaseManifests(variant.Replaced)
	}
	for _, superseded := range p.Superseded {
		s.releaseManifests(superseded.Manifests)
	}
	s.releaseManifests(p.Staged)
	s.unindexSpec(p)
	delete(s.Placements, p.ID)
	s.Change.Placements[p.ID] |= SpecChanged
}

// Behind reports whether a cluster lacks the newest rendering or settings, or has yet to be withdrawn from.
func (p *Placement) Behind() bool {
	newest := p.Newest()
	for name, t := range p.Targets {
		if newest == nil || !t.Scheduled() || t.Variant != newest.Rendered[name] || t.Interim != nil || t.AwaitsAdoption() {
			return true
		}
	}
	return false
}

// MirrorsTo reports whether the placement copies its objects' status to a destination.
func (p *Placement) MirrorsTo(destination placement.ReportBackDestination) bool {
	back := p.Spec.Strategy.ReportBackStrategy
	return back != nil && back.Type == placement.Mirror && back.Destination == destination
}
