package state

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
)

// Restore reads a state that was written as JSON.
func Restore(r io.Reader) (*State, error) {
	s := New()
	if err := json.NewDecoder(r).Decode(s); err != nil {
		return nil, fmt.Errorf("read state: %w", err)
	}
	s.reindex()
	return s, nil
}

// Clone returns a state that can be folded on without changing s.
func (s *State) Clone() (*State, error) {
	c := &State{
		Cursor: s.Cursor, Time: s.Time, Hashes: slices.Clone(s.Hashes), Written: maps.Clone(s.Written),
		Objects: maps.Clone(s.Objects), StatusVersions: maps.Clone(s.StatusVersions),
		Manifests: maps.Clone(s.Manifests), ManifestUsers: maps.Clone(s.ManifestUsers),
		Clusters: cloneValues(s.Clusters), APIs: maps.Clone(s.APIs),
		Placements: cloneValues(s.Placements), Leftovers: maps.Clone(s.Leftovers),
		index: newIndex(),
	}
	for id, leftovers := range c.Leftovers {
		c.Leftovers[id] = cloneValues(leftovers)
	}
	for _, p := range c.Placements {
		p.detach()
	}
	parts, err := json.Marshal(&s.Parts)
	if err == nil {
		err = json.Unmarshal(parts, &c.Parts)
	}
	if err != nil {
		return nil, fmt.Errorf("copy state: %w", err)
	}
	c.reindex()
	return c, nil
}

// detach gives a shallow copy of a placement its own mutable parts.
func (p *Placement) detach() {
	p.Superseded, p.Staged = slices.Clone(p.Superseded), slices.Clone(p.Staged)
	p.Variants, p.Targets, p.Pins = cloneValues(p.Variants), cloneValues(p.Targets), maps.Clone(p.Pins)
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

func (s *State) reindex() {
	for key, o := range s.Objects {
		if s.indexObject(key); isOverride(key) {
			s.indexOverride(o)
		}
	}
	s.clusterNames = SortedKeys(s.Clusters)
	for name, c := range s.Clusters {
		c.Spec = &Decode[cluster.MemberCluster](s.Objects[events.ClusterKey(name)]).Spec
	}
	for id, p := range s.Placements {
		p.key = id.Key()
		s.readSpec(p, s.Objects[p.key])
		for name := range p.Targets {
			s.onCluster.add(name, id)
		}
		for _, variant := range p.Variants {
			variant.base = p.Revision(variant.Revision).Objects
		}
	}
	for id, leftovers := range s.Leftovers {
		for name := range leftovers {
			s.onCluster.add(name, id)
		}
	}
}
