package state

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/kube/variables"
)

// What a bundle holds is among the source service's facts. This file has what
// the core offers to those, and what it must know of a revision's bundles.

// AskSelectorsOf makes every placement pending that selects an object, which may be nil.
func (s *Folding) AskSelectorsOf(o *Object) {
	if o == nil {
		return
	}
	for _, id := range s.MaySelect(o.Key) {
		if p := s.Placements[id]; s.Selects(p, o) {
			s.AskSelector(p)
		}
	}
}

// AskRender asks the override service to look at a placement again.
func (s *Folding) AskRender(p *Placement) { s.askRender(p) }

// HasManifests reports whether the state holds all the manifests.
func (s *Folding) HasManifests(refs []events.ManifestRef) bool { return s.hasManifests(refs) }

// StoreManifests adds manifests, and keeps them until they are released.
func (s *Folding) StoreManifests(whole []events.Manifest, derived []events.DerivedManifest) []events.ManifestRef {
	return s.storeManifests(whole, derived)
}

// RetainManifests keeps manifests that the state holds until they are released.
func (s *Folding) RetainManifests(refs []events.ManifestRef) { s.retainManifests(refs) }

// ReleaseManifests undoes StoreManifests or RetainManifests.
func (s *Folding) ReleaseManifests(refs []events.ManifestRef) { s.releaseManifests(refs) }

// FindRef returns the manifest of an object from a list that is sorted by key.
func FindRef(refs []events.ManifestRef, key events.Key) (events.ManifestRef, bool) {
	return findRef(refs, key)
}

// ApplyDelta returns a sorted list with some manifests set and others removed. It may be base itself.
func ApplyDelta(base, set []events.ManifestRef, removed []events.Key) []events.ManifestRef {
	return applyDelta(base, set, removed)
}

// Variables returns what variables can read of the cluster.
func (c *Cluster) Variables() variables.Cluster {
	return variables.Cluster{Name: c.Name, Labels: c.Labels, Annotations: c.Annotations}
}

// MayHold reports whether some cluster may get an object with the revision.
func (r *Revision) MayHold(key events.Key) bool {
	_, found := r.Find(key)
	return found || slices.Contains(r.Besides, key)
}

// bundlesReach reports whether a revision with bundles may have an object in a namespace.
func (r *Revision) bundlesReach(namespace string) bool {
	inside := func(key events.Key) bool { return key.Namespace() == namespace }
	return len(r.Bundles) > 0 && (slices.ContainsFunc(r.Besides, inside) ||
		slices.ContainsFunc(r.Objects, func(ref events.ManifestRef) bool { return inside(ref.Key) }))
}

// rendersCharts reports whether what p gives a cluster can depend on its version and its APIs.
func (p *Placement) rendersCharts() bool {
	return slices.ContainsFunc(p.ToRender(), func(r *Revision) bool {
		return slices.ContainsFunc(r.Bundles, func(bundle events.BundleVersion) bool { return bundle.Chart != "" })
	})
}
