package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// Revision is what a placement selected at one moment.
type Revision struct {
	Index  int
	Digest events.Digest
	// Seq and Time are those of the cut, and Cause is the change behind it.
	Seq, Cause uint64
	Time       time.Time
	// Objects is sorted by key and never changes. A checkpoint has it once for each Digest.
	Objects []events.ManifestRef
	// Bundles are those whose objects are among Objects. Besides lists the further
	// objects that their charts give to some clusters. Neither is changed in place.
	Bundles []events.BundleVersion `json:",omitempty"`
	Besides []events.Key           `json:",omitempty"`
	// IfNeeded lists the dependencies that go only to the clusters whose charts need them.
	IfNeeded []events.Key `json:",omitempty"`
	// Used is set once the revision has been released or pinned.
	Used bool `json:",omitempty"`
	// Rendered maps each scheduled cluster to its variant, unless it is in
	// Failures. Both are nil before the first rendering, and again once a newer
	// revision is rendered and no pin asks for this one.
	Rendered PerCluster[events.Digest]
	Failures PerCluster[string]
}

// Find returns the revision's manifest for a key.
func (r *Revision) Find(key events.Key) (events.ManifestRef, bool) { return findRef(r.Objects, key) }

func findRef(refs []events.ManifestRef, key events.Key) (events.ManifestRef, bool) {
	i, found := slices.BinarySearchFunc(refs, key, func(ref events.ManifestRef, key events.Key) int {
		return cmp.Compare(ref.Key, key)
	})
	if !found {
		return events.ManifestRef{}, false
	}
	return refs[i], true
}

// SortRefs sorts manifests by key, the order of revisions and assignments.
func SortRefs(refs []events.ManifestRef) { slices.SortFunc(refs, byKey) }

func byKey(a, b events.ManifestRef) int { return cmp.Compare(a.Key, b.Key) }

// applyDelta returns base with some manifests set and others removed.
func applyDelta(base, changed []events.ManifestRef, removed []events.Key) []events.ManifestRef {
	if len(changed)+len(removed) == 0 {
		return base
	}
	if !slices.IsSortedFunc(changed, byKey) {
		changed = slices.SortedFunc(slices.Values(changed), byKey)
	}
	if !slices.IsSorted(removed) {
		removed = slices.Sorted(slices.Values(removed))
	}
	refs := make([]events.ManifestRef, 0, max(len(base), len(changed)))
	for _, ref := range base {
		stays := true
		for ; len(changed) > 0 && changed[0].Key <= ref.Key; changed = changed[1:] {
			refs, stays = append(refs, changed[0]), stays && changed[0].Key != ref.Key
		}
		for ; len(removed) > 0 && removed[0] <= ref.Key; removed = removed[1:] {
			stays = stays && removed[0] != ref.Key
		}
		if stays {
			refs = append(refs, ref)
		}
	}
	return append(refs, changed...)
}

// Delta compares two lists that are sorted by key.
func Delta(before, after []events.ManifestRef) (set []events.ManifestRef, removed []events.Key) {
	for len(before)+len(after) > 0 {
		switch {
		case len(after) == 0 || len(before) > 0 && before[0].Key < after[0].Key:
			removed, before = append(removed, before[0].Key), before[1:]
		case len(before) == 0 || after[0].Key < before[0].Key:
			set, after = append(set, after[0]), after[1:]
		default:
			if before[0] != after[0] {
				set = append(set, after[0])
			}
			before, after = before[1:], after[1:]
		}
	}
	return set, removed
}

// Newest returns the latest revision, or nil before the first.
func (p *Placement) Newest() *Revision {
	if len(p.Revisions) == 0 {
		return nil
	}
	return p.Revisions[len(p.Revisions)-1]
}

// Current returns the latest revision that has been rendered, or nil.
func (p *Placement) Current() *Revision {
	for _, revision := range slices.Backward(p.Revisions) {
		if revision.Rendered != nil {
			return revision
		}
	}
	return nil
}

// Revision returns a retained revision, or nil.
func (p *Placement) Revision(index int) *Revision {
	for _, revision := range slices.Backward(p.Revisions) {
		if revision.Index == index {
			return revision
		}
	}
	return nil
}

func (s *Folding) cutRevision(p *Placement, d *events.RevisionCut) bool {
	defer s.recheckDependencies(p, d)
	newest := p.Newest()
	if d.Invalid == "" && (newest == nil || newest.Digest != d.Digest) {
		var base []events.ManifestRef
		if newest != nil {
			base = newest.Objects
		}
		objects := applyDelta(base, d.Set, d.Removed)
		// A bundle's content is forgotten as soon as it has another, and that asks again.
		overtaken := len(d.Bundles) > 0 && p.Selection.Asked > s.Event.Basis.Seq
		if overtaken || !s.hasManifests(d.Set) || d.Sum(objects) != d.Digest {
			return false
		}
		s.addRevision(p, &Revision{Digest: d.Digest, Seq: s.Event.Seq, Cause: s.Event.Cause, Time: s.Event.Time, Objects: objects, Bundles: d.Bundles, IfNeeded: d.IfNeeded})
	}
	p.Invalid, p.Unmatched = d.Invalid, d.Unmatched
	if d.Dependencies != nil {
		p.Dependencies = *d.Dependencies
	}
	p.Superseded = slices.DeleteFunc(p.Superseded, func(superseded Superseded) bool {
		seen := superseded.Seq <= s.Event.Basis.Seq
		if seen {
			s.releaseManifests(superseded.Manifests)
		}
		return seen
	})
	p.Selection.answer(s.Event)
	s.Changed(p, SelectionAnswered)
	return true
}

func (s *Folding) addRevision(p *Placement, revision *Revision) {
	s.shareList(revision)
	s.retainManifests(revision.Objects)
	if newest := p.Newest(); newest != nil {
		revision.Index = newest.Index + 1
		// Under staged runs, edits between two runs share one index. Each index then stands
		// for what one run rolled out, which manifests that roll back by index expect.
		if p.External() && !newest.Used {
			revision.Index = newest.Index
			s.dropRevisions(p, func(r *Revision) bool { return r == newest })
		}
	}
	p.Revisions = append(p.Revisions, revision)
	s.askRender(p)
	s.sweep(p)
}

// sharedList is the objects of all the revisions with one digest.
type sharedList struct {
	objects []events.ManifestRef
	users   int
}

func (s *State) shareList(revision *Revision) {
	list := s.lists[revision.Digest]
	if list.objects == nil {
		list.objects = revision.Objects
	}
	list.users++
	revision.Objects, s.lists[revision.Digest] = list.objects, list
}

func (s *State) releaseRevision(revision *Revision) {
	s.releaseManifests(revision.Objects)
	list := s.lists[revision.Digest]
	list.users--
	s.lists[revision.Digest] = list
	if list.users == 0 {
		delete(s.lists, revision.Digest)
	}
}
