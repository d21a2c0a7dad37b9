// Package render applies overrides to a revision. Clusters that the overrides
// cannot tell apart share a variant, and each object is patched once for all
// the clusters that its own overrides cannot tell apart.
package render

import (
	"fmt"
	"strconv"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Limits on what overrides may make of one revision. Past them, rendering fails
// for the remaining clusters, which keep what they have.
const (
	// MaxObjectBytes bounds one patched object.
	MaxObjectBytes = 8 << 20
	// MaxBytes bounds the distinct patched objects of all variants together.
	MaxBytes = 128 << 20
)

// refBytes is about what a variant spends on naming one patched object.
const refBytes = 128

// Renderer renders one revision. It remembers its results, so it must not
// outlive the state that it was made from, and is not for concurrent use.
type Renderer struct {
	s         *state.State
	p         *state.Placement
	revision  *state.Revision
	overrides []*override
	// reached holds the objects that some override reaches, sorted by key.
	reached []*object

	results map[string]result
	patched map[events.Digest]*events.Manifest
	bytes   int
}

type result struct {
	variant *events.Variant
	err     error
}

// New prepares to render one of the revisions that p keeps rendered.
func New(s *state.State, p *state.Placement, revision *state.Revision) *Renderer {
	return With(s, p, revision, s.OverridesOf(p))
}

// With is New for overrides as they were at another time.
func With(s *state.State, p *state.Placement, revision *state.Revision, overrides []*state.Override) *Renderer {
	r := &Renderer{s: s, p: p, revision: revision, results: map[string]result{}, patched: map[events.Digest]*events.Manifest{}}
	objects := make([]*object, len(revision.Objects))
	for _, stored := range overrides {
		o, used := newOverride(stored), false
		for i, ref := range revision.Objects {
			if manifest := s.Manifests[ref.Digest]; o.reaches(manifest) {
				if objects[i] == nil {
					objects[i] = &object{ref: ref, base: manifest, forms: map[string]form{}}
				}
				objects[i].overrides, used = append(objects[i].overrides, o), true
			}
		}
		if used {
			r.overrides = append(r.overrides, o)
		}
	}
	for _, o := range objects {
		if o != nil {
			r.reached = append(r.reached, o)
		}
	}
	return r
}

// Variant returns what a cluster gets. An error names the override, the object
// and the cause, and never the cluster, so that clusters can share it.
func (r *Renderer) Variant(c *state.Cluster) (*events.Variant, error) {
	inputs := inputsOf(r.overrides, c)
	res, known := r.results[string(inputs)]
	if !known {
		res.variant, res.err = r.render(c)
		r.results[string(inputs)] = res
	}
	return res.variant, res.err
}

// Manifest returns a patched manifest of one of the variants returned so far.
func (r *Renderer) Manifest(digest events.Digest) *events.Manifest { return r.patched[digest] }

func inputsOf(overrides []*override, c *state.Cluster) (inputs []byte) {
	for _, o := range overrides {
		inputs = append(o.appendInputs(inputs, c), ';')
	}
	return inputs
}

// Identify returns the id and the overrides of a cluster's variant. The id
// derives from the inputs, so a variant that the state has costs no patching.
func (r *Renderer) Identify(c *state.Cluster) *events.Variant {
	variant := new(events.Variant)
	id := strconv.AppendInt([]byte(r.revision.Digest), int64(r.revision.Index), 10)
	for _, o := range r.overrides {
		if inputs := o.appendInputs(nil, c); len(inputs) > 0 {
			variant.Overrides = append(variant.Overrides, o.ref)
			id = fmt.Appendf(id, ";%s %s %d %s", o.ref.Key, o.uid, o.ref.Index, inputs)
		}
	}
	variant.ID = events.Sum(id)
	return variant
}

func (r *Renderer) render(c *state.Cluster) (*events.Variant, error) {
	if r.bytes > MaxBytes {
		return nil, errTooMuch
	}
	variant := r.Identify(c)
	if known := r.p.Variants[variant.ID]; known != nil {
		variant = &known.Variant
		for _, ref := range variant.Replaced {
			r.keep(r.s.Manifests[ref.Digest])
		}
	} else if err := r.patch(variant, c); err != nil {
		return nil, err
	}
	if r.bytes > MaxBytes {
		return nil, errTooMuch
	}
	return variant, nil
}

var errTooMuch = fmt.Errorf("the overrides make more than the limit of %d MiB of distinct objects; use variables on fewer or smaller objects", MaxBytes>>20)

func (r *Renderer) patch(variant *events.Variant, c *state.Cluster) error {
	for _, o := range r.reached {
		switch form := o.formOn(c); {
		case form.err != nil:
			return form.err
		case form.manifest == nil:
			variant.Dropped = append(variant.Dropped, o.ref.Key)
		case form.manifest.Digest != o.ref.Digest:
			ref := o.ref
			ref.Digest = form.manifest.Digest
			variant.Replaced = append(variant.Replaced, ref)
			r.keep(form.manifest)
		}
	}
	return nil
}

func (r *Renderer) keep(manifest *events.Manifest) {
	r.bytes += refBytes
	if r.patched[manifest.Digest] == nil {
		r.patched[manifest.Digest] = manifest
		r.bytes += len(manifest.Body)
	}
}
