package state

import (
	"maps"
	"reflect"
	"slices"

	deep "github.com/huandu/go-clone"
)

// Clone returns a state that can be folded on without changing s. It only reads s, and is
// quick: the two share each placement's contents and each group of an index, until one of
// them is about to change it.
func (s *State) Clone() *State {
	c := *s
	c.index = s.cloneIndex()
	c.Hashes, c.Written = slices.Clone(s.Hashes), maps.Clone(s.Written)
	c.Objects, c.StatusVersions = maps.Clone(s.Objects), maps.Clone(s.StatusVersions)
	c.WholeManifests, c.DerivedManifests, c.ManifestUsers = maps.Clone(s.WholeManifests), maps.Clone(s.DerivedManifests), maps.Clone(s.ManifestUsers)
	c.Clusters, c.APIs = cloneValues(s.Clusters), maps.Clone(s.APIs)
	c.Placements, c.Leftovers = cloneValues(s.Placements), maps.Clone(s.Leftovers)
	for id, leftovers := range s.Leftovers {
		c.Leftovers[id] = cloneValues(leftovers)
	}
	c.Parts = *deep.Clone(&s.Parts).(*Parts)
	return &c
}

func init() { deep.MarkAsOpaquePointer(reflect.TypeFor[*Object]()) }

// CopyWith says how Clone copies a struct of some service's facts. Without it, the
// copy shares nothing with the original. Call it while the program starts.
func CopyWith[T any](clone func(T) T) {
	deep.SetCustomFunc(reflect.TypeFor[T](), func(_ *deep.Allocator, from, to reflect.Value) {
		to.Set(reflect.ValueOf(clone(from.Interface().(T))))
	})
}

// Own must come before any change inside a placement's maps, lists, revisions or variants,
// which a clone of the state may share. Pointers to those from before are out of date.
func (s *Folding) Own(p *Placement) {
	if p.epoch == s.epoch.Load() {
		return
	}
	p.epoch = s.epoch.Load()
	p.Superseded, p.Staged = slices.Clone(p.Superseded), slices.Clone(p.Staged)
	p.Variants, p.Targets, p.Pins = cloneValues(p.Variants), maps.Clone(p.Targets), maps.Clone(p.Pins)
	p.Revisions = slices.Clone(p.Revisions)
	for i, shared := range p.Revisions {
		revision := *shared
		revision.Rendered, revision.Failures = maps.Clone(shared.Rendered), maps.Clone(shared.Failures)
		p.Revisions[i] = &revision
	}
}

func cloneValues[K comparable, V any](m map[K]*V) map[K]*V {
	clone := make(map[K]*V, len(m))
	for key, value := range m {
		clone[key] = new(*value)
	}
	return clone
}
