package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	fastjson "github.com/go-json-experiment/json/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
)

// Save writes the state as a series of JSON documents that add up to it. One
// document would take several times the state's memory to write and to read.
func (s *State) Save(w io.Writer) error {
	empty, rest := New(), *s
	rest.Objects, rest.WholeManifests, rest.Placements = empty.Objects, empty.WholeManifests, empty.Placements
	encoder := json.NewEncoder(w)
	if err := encoder.Encode(&rest); err != nil {
		return err
	}
	// The versions of one object stand together, so that compression stores what they share once.
	versions := map[events.Key][]events.Digest{}
	for key := range s.Objects {
		versions[key] = nil
	}
	for _, digest := range SortedKeys(s.WholeManifests) {
		key := s.WholeManifests[digest].Key
		versions[key] = append(versions[key], digest)
	}
	for _, key := range SortedKeys(versions) {
		if err := errors.Join(saveEach(encoder, "Objects", s.Objects, key), saveEach(encoder, "Manifests", s.WholeManifests, versions[key]...)); err != nil {
			return err
		}
	}
	listed := set[events.Digest]{}
	for _, id := range SortedKeys(s.Placements) {
		p := *s.Placements[id]
		p.Revisions = slices.Clone(p.Revisions)
		for i, revision := range p.Revisions {
			if _, again := listed[revision.Digest]; again {
				p.Revisions[i] = new(*revision)
				p.Revisions[i].Objects = nil
			}
			listed[revision.Digest] = struct{}{}
		}
		if err := saveEach(encoder, "Placements", map[events.PlacementID]*Placement{id: &p}, id); err != nil {
			return err
		}
	}
	return nil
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
	for decoder := fastjson.NewDecoder(r); ; {
		if err := decoder.Decode(s); errors.Is(err, io.EOF) {
			for _, digest := range slices.Concat(SortedKeys(s.WholeManifests), SortedKeys(s.DerivedManifests)) {
				s.indexManifest(digest)
			}
			s.reindex()
			return s, nil
		} else if err != nil {
			return nil, fmt.Errorf("read state: %w", err)
		}
	}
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
	// In this order, the one revision that was saved with its objects comes first.
	for _, id := range SortedKeys(s.Placements) {
		p := s.Placements[id]
		for _, revision := range p.Revisions {
			s.shareList(revision)
		}
		p.key = id.Key()
		s.readSpec(p, s.Objects[p.key])
		for name, target := range p.Targets {
			s.onCluster.add(name, id)
			if target.Outcome != allWell && target.Outcome != nil {
				target.Outcome = shareOutcome(target.Outcome)
			}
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
