package render

import (
	"fmt"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/splice"
)

const (
	// deltaLevel is the feature level from which a log holds variants and manifests as differences.
	deltaLevel = 2
	// maxWork is how many bytes of new manifests one decision goes through, since the
	// fold waits for it. Each manifest counts for at least manifestWork.
	maxWork      = 32 << 20
	manifestWork = 4 << 10
)

var errTooMuch = fmt.Errorf("the overrides make more than the limit of %d MiB of distinct objects; use variables on fewer or smaller objects", MaxBytes>>20)

// Deltas reports whether the log can hold differences.
func (r *Renderer) Deltas() bool { return r.s.Features.Level() >= deltaLevel }

// Spent reports whether the variants made so far should be stored before more are made.
func (r *Renderer) Spent() bool { return r.Deltas() && r.work > maxWork }

// Manifest returns a manifest that the state lacks, of one of the variants returned so far.
func (r *Renderer) Manifest(digest events.Digest) splice.Manifest {
	if !r.Deltas() {
		return splice.Of(r.patched[digest].Manifest())
	}
	return r.patched[digest]
}

// Recorded returns one of the variants returned so far as an event has it, and whether it is new.
func (r *Renderer) Recorded(variant *events.Variant) (_ events.RenderedVariant, isNew bool) {
	if made, isNew := r.made[variant.ID]; isNew {
		return made, true
	}
	if r.Deltas() && len(variant.Replaced)+len(variant.Dropped) > 0 {
		return events.RenderedVariant{Variant: events.Variant{ID: variant.ID}, Like: variant.ID}, false
	}
	return events.RenderedVariant{Variant: *variant}, false
}

func (r *Renderer) render(b *basis, c *state.Cluster) (*events.Variant, error) {
	if r.bytes > MaxBytes {
		return nil, errTooMuch
	}
	variant := identify(r.revision, b, c)
	if known := r.p.Variants[variant.ID]; known != nil {
		variant = &known.Variant
	} else if err := r.patch(variant, b, c); err != nil {
		return nil, err
	}
	for _, ref := range variant.Replaced {
		r.count(ref.Digest)
	}
	if r.bytes > MaxBytes {
		return nil, errTooMuch
	}
	return variant, nil
}

func (r *Renderer) patch(variant *events.Variant, b *basis, c *state.Cluster) error {
	like, objects := r.earlier(b, c)
	work := 0
	for _, o := range objects {
		switch form := o.formOn(c); {
		case form.err != nil:
			return form.err
		case form.manifest.Whole == nil:
			variant.Dropped = append(variant.Dropped, o.ref.Key)
		case form.manifest.Digest != o.ref.Digest:
			ref := o.ref
			ref.Digest = form.manifest.Digest
			variant.Replaced = append(variant.Replaced, ref)
			work += manifestWork
			if _, seen := r.patched[ref.Digest]; !seen && !r.s.HasManifest(ref.Digest) {
				r.patched[ref.Digest] = form.manifest
				work += form.manifest.Size()
			}
		}
	}
	// A variant is a delta to the revision, so it has the charts' differences too.
	if b.name != "" {
		variant.Replaced, variant.Dropped = state.Delta(r.revision.Objects, state.ApplyDelta(b.objects, variant.Replaced, variant.Dropped))
	}
	made := events.RenderedVariant{Variant: *variant}
	if like != nil {
		made.Like, *variant = like.ID, like.Continued(r.revision, *variant)
	}
	r.made[variant.ID], r.work = made, r.work+work
	return nil
}

// earlier returns the variant that the same overrides made of the last rendered revision,
// if there is one to continue, and the objects that are left to patch.
func (r *Renderer) earlier(b *basis, c *state.Cluster) (*state.Variant, []*object) {
	last := r.p.Current()
	// A ClusterBundle that comes or goes changes what overrides reach, even of unchanged objects.
	if !r.Deltas() || b.name != "" || last == nil || holdsClusterBundle(last) != holdsClusterBundle(r.revision) {
		return nil, b.reached
	}
	like := r.p.Variants[identify(last, b, c).ID]
	if like == nil || len(like.Replaced) == 0 {
		return nil, b.reached
	}
	if b.edited == nil {
		b.edited = []*object{}
		changed, _ := state.Delta(last.Objects, b.objects)
		for _, ref := range changed {
			if o := r.objects[ref]; o != nil {
				b.edited = append(b.edited, o)
			}
		}
	}
	return like, b.edited
}

// count adds a variant's use of a manifest to the bytes that MaxBytes bounds.
func (r *Renderer) count(digest events.Digest) {
	manifest := r.s.Stored(digest)
	if manifest.Whole == nil {
		manifest = r.patched[digest]
	}
	switch {
	case manifest.Splices != nil && r.Deltas():
		r.bytes += manifest.Weight()
	case !r.counted[digest]:
		state.Put(&r.counted, digest, true)
		r.bytes += manifest.Size()
	}
	r.bytes += refBytes
}
