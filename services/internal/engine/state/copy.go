package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
)

// Save writes the state as a series of JSON documents that add up to it. One
// document would take several times the state's memory to write and to read.
func (s *State) Save(w io.Writer) error {
	empty, rest := New(), *s
	rest.Objects, rest.Manifests, rest.Placements = empty.Objects, empty.Manifests, empty.Placements
	encoder := json.NewEncoder(w)
	if err := encoder.Encode(&rest); err != nil {
		return err
	}
	// The versions of one object stand together, so that compression stores what they share once.
	versions := map[events.Key][]events.Digest{}
	for key := range s.Objects {
		versions[key] = nil
	}
	for _, digest := range SortedKeys(s.Manifests) {
		key := s.Manifests[digest].Key
		versions[key] = append(versions[key], digest)
	}
	for _, key := range SortedKeys(versions) {
		if err := errors.Join(saveEach(encoder, "Objects", s.Objects, key), saveEach(encoder, "Manifests", s.Manifests, versions[key]...)); err != nil {
			return err
		}
	}
	return saveEach(encoder, "Placements", s.Placements, SortedKeys(s.Placements)...)
}

// saveEach writes a document for each of the keys that entries has.
func saveEach[K ~string, V any](encoder *json.Encoder, field string, entries map[K]*V, keys ...K) error {
	for _, key := range keys {
		if entries[key] == nil {
			continue
		}
		if err := encoder.Encode(map[string]map[K]*V{field: {key: entries[key]}}); err != nil {
			return err
		}
	}
	return nil
}

// Restore reads what Save wrote.
func Restore(r io.Reader) (*State, error) {
	s := New()
	for decoder := json.NewDecoder(r); ; {
		if err := decoder.Decode(s); errors.Is(err, io.EOF) {
			s.reindex()
			return s, nil
		} else if err != nil {
			return nil, fmt.Errorf("read state: %w", err)
		}
	}
}

// Clone returns a state that can be folded on without changing s.
func (s *State) Clone() (*State, error) {
	c := &State{
		Cursor: s.Cursor, Time: s.Time, Listening: s.Listening, Hashes: slices.Clone(s.Hashes), Written: maps.Clone(s.Written),
		Objects: maps.Clone(s.Objects), StatusVersions: maps.Clone(s.StatusVersions),
		Manifests: maps.Clone(s.Manifests), ManifestUsers: maps.Clone(s.ManifestUsers),
		Clusters: cloneValues(s.Clusters), APIs: maps.Clone(s.APIs),
		Placements: cloneValues(s.Placements), Leftovers: maps.Clone(s.Leftovers),
		Parts: Parts{Facts: newFacts()}, index: newIndex(),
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
		s.indexObject(key)
		if IsOverride(key) {
			s.indexOverride(o)
		}
	}
	s.clusterNames = SortedKeys(s.Clusters)
	for name, c := range s.Clusters {
		s.relabel(name, nil, c.Labels)
		member := Decode[cluster.MemberCluster](s.Objects[events.ClusterKey(name)])
		c.Annotations, c.Spec = member.Annotations, &member.Spec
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
