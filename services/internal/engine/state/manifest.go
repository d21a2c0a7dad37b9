package state

import "github.com/pennant-fleet/pennant/events"

// storeManifest adds a manifest, or one more user of it.
func (s *State) storeManifest(manifest events.Manifest) {
	if s.Manifests[manifest.Digest] == nil {
		s.Manifests[manifest.Digest] = &manifest
	}
	s.ManifestUsers[manifest.Digest]++
}

func (s *State) hasManifests(refs []events.ManifestRef) bool {
	for _, ref := range refs {
		if s.Manifests[ref.Digest] == nil {
			return false
		}
	}
	return true
}

func (s *State) retainManifests(refs []events.ManifestRef) {
	for _, ref := range refs {
		s.ManifestUsers[ref.Digest]++
	}
}

// releaseManifests forgets each manifest that has lost its last user.
func (s *State) releaseManifests(refs []events.ManifestRef) {
	for _, ref := range refs {
		s.ManifestUsers[ref.Digest]--
		if s.ManifestUsers[ref.Digest] == 0 {
			delete(s.ManifestUsers, ref.Digest)
			delete(s.Manifests, ref.Digest)
		}
	}
}
