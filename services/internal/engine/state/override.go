package state

import (
	"cmp"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

const (
	clusterOverrideKind = "ClusterResourceOverride." + placement.Group
	overrideKind        = "ResourceOverride." + placement.Group
)

// Override is an override of either kind, with what it reaches.
type Override struct {
	*Object
	// Placement is the one that it is limited to, if any.
	Placement events.PlacementID
	// Targets are the objects that it names.
	Targets []events.Key
}

// Ref names this version of the override.
func (o *Override) Ref() events.OverrideRef {
	return events.OverrideRef{Key: o.Key, Index: o.Generation - 1}
}

// IsOverride reports whether a key is that of an override of either scope.
func IsOverride(key events.Key) bool {
	return key.GroupKind() == clusterOverrideKind || key.GroupKind() == overrideKind
}

// overrideHead is the part of either kind that says what it reaches.
type overrideHead struct {
	Spec struct {
		Placement                                   struct{ Name, Scope string }
		ClusterResourceSelectors, ResourceSelectors []struct{ Group, Kind, Name string }
	}
}

func (s *State) indexOverride(o *Object) *Override {
	spec := Decode[overrideHead](o).Spec
	override := &Override{Object: o, Placement: events.PlacementID(spec.Placement.Name)}
	if spec.Placement.Scope == "Namespaced" {
		override.Placement = events.NewPlacementID(o.Key.Namespace(), spec.Placement.Name)
	}
	for _, sel := range slices.Concat(spec.ClusterResourceSelectors, spec.ResourceSelectors) {
		override.Targets = append(override.Targets, events.NewKey(sel.Group, sel.Kind, o.Key.Namespace(), sel.Name))
	}
	s.overrides[o.Key] = override
	s.overridesFor.add(string(override.Placement), o.Key)
	return override
}

func (s *Folding) overrideWritten(change ObjectChange) {
	edited := change.Old == nil || change.New == nil || change.Old.Generation != change.New.Generation
	var versions []*Override
	if old := s.overrides[change.Key]; old != nil {
		delete(s.overrides, change.Key)
		s.overridesFor.remove(string(old.Placement), change.Key)
		versions = append(versions, old)
	}
	if change.New != nil {
		versions = append(versions, s.indexOverride(change.New))
	}
	if edited {
		for _, override := range versions {
			s.askOverridden(override)
		}
	}
}

// askOverridden makes the placements pending that an override applies to.
func (s *Folding) askOverridden(override *Override) {
	ids := []events.PlacementID{override.Placement}
	if override.Placement == "" {
		ids = SortedKeys(s.Placements)
	}
	for _, id := range ids {
		if p := s.Placements[id]; p != nil && override.appliesTo(p) {
			p.OverridesChanged = s.Event.Seq
			s.askRender(p)
		}
	}
}

func (o *Override) appliesTo(p *Placement) bool {
	for _, revision := range p.ToRender() {
		for _, target := range o.Targets {
			if revision.MayHold(target) {
				return true
			}
			if target == NamespaceKey(target.Name()) && p.mayHoldObjectsOf(revision, target.Name()) {
				return true
			}
		}
	}
	return false
}

// mayHoldObjectsOf finds objects that are placed without their Namespace.
func (p *Placement) mayHoldObjectsOf(revision *Revision, namespace string) bool {
	return len(revision.Objects) > 0 && p.ID.Namespace() == namespace || revision.bundlesReach(namespace)
}

// OverridesOf returns the overrides that reach an object of the revisions that
// p keeps rendered, in the order in which they apply: cluster-scoped ones by
// name, then namespaced ones by namespace and name.
func (s *State) OverridesOf(p *Placement) []*Override {
	var overrides []*Override
	for _, group := range []string{string(p.ID), ""} {
		for key := range s.overridesFor.of(group) {
			if override := s.overrides[key]; override.appliesTo(p) {
				overrides = append(overrides, override)
			}
		}
	}
	slices.SortFunc(overrides, func(a, b *Override) int {
		return cmp.Or(cmp.Compare(a.Key.Namespace(), b.Key.Namespace()), cmp.Compare(a.Key.Name(), b.Key.Name()))
	})
	return overrides
}
