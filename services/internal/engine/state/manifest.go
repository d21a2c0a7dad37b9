package state

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
	"github.com/pennant-fleet/pennant/services/internal/splice"
)

// HasManifest reports whether the state holds a manifest.
func (s *State) HasManifest(digest events.Digest) bool { return s.ManifestUsers[digest] > 0 }

// Stored returns a manifest in the form that the state has, without copying it. Its Whole
// is nil if there is none.
func (s *State) Stored(digest events.Digest) splice.Manifest {
	if derived := s.DerivedManifests[digest]; derived != nil {
		return splice.Manifest{Digest: digest, Whole: s.WholeManifests[derived.Base], Splices: derived.Splices}
	}
	return splice.Manifest{Digest: digest, Whole: s.WholeManifests[digest]}
}

// Manifest returns a manifest, or nil. A derived one is put together anew, so code
// that visits every variant should prefer Stored.
func (s *State) Manifest(digest events.Digest) *events.Manifest { return s.Stored(digest).Manifest() }

// storeManifest adds a manifest, or one more user of it.
func (s *State) storeManifest(manifest events.Manifest) {
	s.ManifestUsers[manifest.Digest]++
	if s.WholeManifests[manifest.Digest] != nil {
		return
	}
	// Others can be derived only from a whole manifest, so that form wins.
	s.forgetDerived(manifest.Digest)
	s.WholeManifests[manifest.Digest] = &manifest
	s.indexManifest(manifest.Digest)
}

// storeManifests stores all the manifests, but for derived ones whose base is gone. The
// caller finds those missing.
func (s *State) storeManifests(whole []events.Manifest, derived []events.DerivedManifest) (refs []events.ManifestRef) {
	for _, manifest := range whole {
		s.storeManifest(manifest)
		refs = append(refs, manifest.Ref())
	}
	for _, d := range derived {
		base := s.WholeManifests[d.Base]
		if base == nil || !d.Splices.Fit(len(base.Body)) {
			continue
		}
		if !s.HasManifest(d.Digest) {
			d.Base, d.Splices = base.Digest, slices.Clone(d.Splices) // to hold no more memory than it needs
			s.DerivedManifests[d.Digest] = &d
			s.ManifestUsers[d.Base]++
			s.indexManifest(d.Digest)
		}
		s.ManifestUsers[d.Digest]++
		refs = append(refs, events.ManifestRef{Key: base.Key, Digest: d.Digest})
	}
	return refs
}

// indexManifest must see a derived manifest after its base.
func (s *State) indexManifest(digest events.Digest) {
	stored := s.Stored(digest)
	_, inBase := s.mayBeHook[stored.Whole.Digest]
	if inBase || stored.Splices == nil && hook.Mentioned(stored.Whole.Body) ||
		slices.ContainsFunc(stored.Splices, func(s events.Splice) bool { return hook.Mentioned([]byte(s.Text)) }) {
		s.mayBeHook[digest] = struct{}{}
	}
}

func (s *State) hasManifests(refs []events.ManifestRef) bool {
	return !slices.ContainsFunc(refs, func(ref events.ManifestRef) bool { return !s.HasManifest(ref.Digest) })
}

func (s *State) retainManifests(refs []events.ManifestRef) {
	for _, ref := range refs {
		s.ManifestUsers[ref.Digest]++
	}
}

// releaseManifests forgets each manifest that has lost its last user.
func (s *State) releaseManifests(refs []events.ManifestRef) {
	for _, ref := range refs {
		s.releaseManifest(ref.Digest)
	}
}

func (s *State) releaseManifest(digest events.Digest) {
	if users := s.ManifestUsers[digest]; users > 1 {
		s.ManifestUsers[digest] = users - 1
		return
	}
	delete(s.ManifestUsers, digest)
	delete(s.WholeManifests, digest)
	delete(s.mayBeHook, digest)
	s.forgetDerived(digest)
}

func (s *State) forgetDerived(digest events.Digest) {
	if derived := s.DerivedManifests[digest]; derived != nil {
		delete(s.DerivedManifests, digest)
		delete(s.mayBeHook, digest)
		s.releaseManifest(derived.Base)
	}
}
