package override

import (
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/splice"
	"github.com/pennant-fleet/pennant/services/override/render"
)

// An event is closed once its manifests, or its references to them, pass these
// sizes. With the largest patched object on top it still fits in a message.
const (
	chunkBytes = 2 << 20
	chunkRefs  = 5000
)

// answer spreads a rendering over the events of one commit. Nearly always that
// is a single Rendered.
type answer struct {
	s    *state.State
	done []events.Data
	open *events.Rendered
	// bytes and refs measure the open event.
	bytes, refs int
	sent        map[events.Digest]bool
}

func newAnswer(s *state.State, p *state.Placement) *answer {
	return &answer{s: s, open: &events.Rendered{PlacementRef: p.Ref()}, sent: map[events.Digest]bool{}}
}

func (a *answer) add(news events.RenderedRevision, renderer *render.Renderer) {
	part := events.RenderedRevision{Index: news.Index, Digest: news.Digest, Failures: news.Failures}
	for _, variant := range news.Variants {
		// Where the log holds differences, the renderer ends a decision before it has too many.
		if a.refs > chunkRefs && !renderer.Deltas() {
			a.open.Revisions = append(a.open.Revisions, part)
			a.done = append(a.done, a.open)
			a.open, a.bytes, a.refs = &events.Rendered{PlacementRef: a.open.PlacementRef}, 0, 0
			part.Variants, part.Failures = nil, nil
		}
		for _, ref := range variant.Replaced {
			if !a.s.HasManifest(ref.Digest) && !a.sent[ref.Digest] {
				a.addManifest(renderer.Manifest(ref.Digest))
			}
		}
		part.Variants = append(part.Variants, variant)
		a.refs += 1 + len(variant.Replaced) + len(variant.Dropped) + len(variant.Overrides)
	}
	a.open.Revisions = append(a.open.Revisions, part)
}

func (a *answer) addManifest(manifest splice.Manifest) {
	if a.bytes > chunkBytes {
		a.done = append(a.done, &events.ManifestsStored{PlacementRef: a.open.PlacementRef, Manifests: append([]events.Manifest{}, a.open.Manifests...), Derived: a.open.Derived})
		a.open.Manifests, a.open.Derived, a.bytes = nil, nil, 0
	}
	manifest.AddTo(&a.open.Manifests, &a.open.Derived)
	a.bytes += manifest.Weight()
	a.sent[manifest.Digest] = true
}

func (a *answer) finish() []events.Data { return append(a.done, a.open) }
