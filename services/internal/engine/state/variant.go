package state

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
)

// Variant is a revision after the overrides that apply to some clusters.
type Variant struct {
	events.Variant
	Revision int
	// Seen is the value of Placement.Renders when the variant was last in use.
	Seen int
	// Sizes is set in a variant that is another with some clusters' shares written in.
	Sizes []events.Size `json:",omitempty"`

	base []events.ManifestRef
}

// Objects returns all the variant's manifests, sorted by key. It is safe to
// call without the state's lock. Do not change the slice.
func (v *Variant) Objects() []events.ManifestRef { return applyDelta(v.base, v.Replaced, v.Dropped) }

// ReadyToRender reports whether the override service should answer now. It
// waits for the selector and the scheduler to see what changed with an
// override, so that one batch gives one rendering.
func (p *Placement) ReadyToRender() bool {
	selectorBehind := p.Selection.Pending() && p.Selection.Answered < p.OverridesChanged
	return p.Rendering.Pending() && p.Newest() != nil && !p.SchedulePending() && !selectorBehind
}

func (s *Folding) askRender(p *Placement) {
	// Without a revision there is nothing to render. Cutting the first one asks for a
	// rendering.
	if p.Newest() != nil {
		p.Rendering.ask(s.Event)
		s.Changed(p, RenderAsked)
	}
}

func (s *State) stage(p *Placement, whole []events.Manifest, derived []events.DerivedManifest) bool {
	p.Staged = append(p.Staged, s.storeManifests(whole, derived)...)
	return true
}

func (s *Folding) render(p *Placement, d *events.Rendered) bool {
	s.stage(p, d.Manifests, d.Derived)
	defer func() {
		s.releaseManifests(p.Staged)
		p.Staged = nil
	}()
	if !s.canRender(p, d) {
		// Nothing else need have changed, so ask again.
		s.askRender(p)
		return false
	}
	if d.Partial {
		for _, rendered := range d.Revisions {
			s.storeVariants(p, p.Revision(rendered.Index), rendered.Variants)
		}
		s.Changed(p, RenderAsked)
		return true
	}
	p.Renders++
	for _, rendered := range d.Revisions {
		s.renderRevision(p, p.Revision(rendered.Index), rendered)
	}
	p.Rendering.answer(s.Event)
	s.Changed(p, RenderAnswered)
	s.sweep(p)
	return true
}

func (s *State) canRender(p *Placement, d *events.Rendered) bool {
	for _, rendered := range d.Revisions {
		if revision := p.Revision(rendered.Index); revision == nil || revision.Digest != rendered.Digest {
			return false
		}
		for _, variant := range rendered.Variants {
			if !s.hasManifests(variant.Replaced) || variant.Like != "" && p.Variants[variant.Like] == nil {
				return false
			}
		}
	}
	return true
}

func (s *State) storeVariants(p *Placement, revision *Revision, variants []events.RenderedVariant) {
	for _, rendered := range variants {
		if p.Variants[rendered.ID] != nil {
			continue
		}
		variant := &Variant{Variant: rendered.Variant, Revision: revision.Index, Seen: p.Renders, base: revision.Objects}
		variant.Replaced = s.compactRefs(variant.Replaced)
		if like := p.Variants[rendered.Like]; like != nil {
			variant.Variant = like.Continued(revision, variant.Variant)
		}
		s.retainManifests(variant.Replaced)
		p.Variants[variant.ID] = variant
	}
}

// compactRefs returns an equal list that shares its strings with the stored manifests.
func (s *State) compactRefs(refs []events.ManifestRef) []events.ManifestRef {
	refs = slices.Clone(refs)
	for i, ref := range refs {
		if derived := s.DerivedManifests[ref.Digest]; derived != nil && s.WholeManifests[derived.Base].Key == ref.Key {
			refs[i].Key, refs[i].Digest = s.WholeManifests[derived.Base].Key, derived.Digest
		}
	}
	return refs
}

// Continued adds to a variant of another revision all that v does to the objects which
// are the same in both.
func (v *Variant) Continued(revision *Revision, next events.Variant) events.Variant {
	changed, gone := Delta(v.base, revision.Objects)
	for _, ref := range changed {
		gone = append(gone, ref.Key)
	}
	slices.Sort(gone)
	next.Replaced = applyDelta(v.Replaced, next.Replaced, gone)
	next.Dropped = slices.Clone(next.Dropped)
	for _, key := range v.Dropped {
		if _, found := slices.BinarySearch(gone, key); !found {
			next.Dropped = append(next.Dropped, key)
		}
	}
	slices.Sort(next.Dropped)
	return next
}

func (s *State) renderRevision(p *Placement, revision *Revision, rendered events.RenderedRevision) {
	if revision.Rendered == nil {
		revision.Rendered, revision.Failures = map[string]events.Digest{}, map[string]string{}
	}
	s.storeVariants(p, revision, rendered.Variants)
	for _, variant := range rendered.Variants {
		for _, name := range variant.Clusters {
			if p.Targets[name] != nil {
				name = s.Clusters[name].Name // one copy of each name
				revision.Rendered[name] = variant.ID
				delete(revision.Failures, name)
			}
		}
	}
	for _, failure := range rendered.Failures {
		for _, name := range failure.Clusters {
			if p.Targets[name] != nil {
				revision.Failures[name] = failure.Message
				delete(revision.Rendered, name)
			}
		}
	}
}
