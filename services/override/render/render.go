// Package render applies overrides to a revision. Clusters that the overrides
// cannot tell apart share a variant, and each object is patched once for all
// the clusters that its own overrides cannot tell apart.
package render

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/splice"
	sourcefacts "github.com/pennant-fleet/pennant/services/source/facts"
)

// Limits on what overrides may make of one revision. Past them, rendering fails
// for the remaining clusters, which keep what they have.
const (
	// MaxObjectBytes bounds one patched object.
	MaxObjectBytes = 8 << 20
	// MaxBytes bounds the distinct patched objects of all variants together, as they are stored.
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
	charts    []*sourcefacts.Chart
	// bases holds each basis by the ids of its charts' renderings.
	bases map[string]*basis
	// objects holds each manifest with the overrides that reach it, or nil if none does.
	objects map[events.ManifestRef]*object

	// patched holds the manifests that the state lacks.
	patched map[events.Digest]splice.Manifest
	// bytes measures the variants so far, with the whole manifests in counted.
	bytes   int
	counted map[events.Digest]bool
	// made holds the variants that the state lacks, as an event has them. work measures the making.
	made map[events.Digest]events.RenderedVariant
	work int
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
	r := &Renderer{
		s: s, p: p, revision: revision, charts: sourcefacts.ChartsOf(s, revision),
		bases: map[string]*basis{}, objects: map[events.ManifestRef]*object{},
		patched: map[events.Digest]splice.Manifest{}, made: map[events.Digest]events.RenderedVariant{},
	}
	for _, stored := range overrides {
		r.overrides = append(r.overrides, newOverride(stored, s.Features.Level()))
	}
	return r
}

// reach finds which overrides reach which objects of a basis.
func (r *Renderer) reach(b *basis) {
	if len(r.overrides) == 0 {
		return
	}
	used := map[*override]bool{}
	for _, ref := range b.objects {
		o, known := r.objects[ref]
		if !known {
			manifest := r.s.Stored(ref.Digest)
			if reaching := slices.DeleteFunc(slices.Clone(r.overrides), func(o *override) bool { return !r.reaches(o, manifest) }); len(reaching) > 0 {
				o = &object{ref: ref, base: manifest, overrides: reaching, forms: map[string]form{}}
			}
			r.objects[ref] = o
		}
		if o != nil {
			b.reached = append(b.reached, o)
			for _, override := range o.overrides {
				used[override] = true
			}
		}
	}
	b.overrides = slices.DeleteFunc(slices.Clone(r.overrides), func(o *override) bool { return !used[o] })
}

// reaches keeps a tenant's override from the objects of a ClusterBundle, which the tenant cannot
// write. A revision does not say which those are, so beside one it reaches only what a tenant wrote.
func (r *Renderer) reaches(o *override, manifest splice.Manifest) bool {
	return o.reaches(manifest.Whole) && (!o.byTenant || !holdsClusterBundle(r.revision) || events.TenantWritten(manifest.Manifest().Body))
}

func holdsClusterBundle(revision *state.Revision) bool {
	return slices.ContainsFunc(revision.Bundles, func(bundle events.BundleVersion) bool { return bundle.Key.Namespace() == "" })
}

// Variant returns what a cluster gets. An error names the override or the bundle,
// and the cause, and never the cluster, so that clusters can share it.
func (r *Renderer) Variant(c *state.Cluster) (*events.Variant, error) {
	b := r.basisOf(c)
	if b.err != nil {
		return nil, b.err
	}
	inputs := inputsOf(b.overrides, c)
	res, known := b.results[string(inputs)]
	if !known {
		if res.err = r.setsDividedCount(b, c); res.err == nil {
			res.variant, res.err = r.render(b, c)
		}
		b.results[string(inputs)] = res
	}
	return res.variant, res.err
}

func inputsOf(overrides []*override, c *state.Cluster) (inputs []byte) {
	for _, o := range overrides {
		inputs = append(o.appendInputs(inputs, c), ';')
	}
	return inputs
}

// Identify returns the id and the overrides of a cluster's variant. The id
// derives from the inputs, so a variant that the state has costs no patching.
func (r *Renderer) Identify(c *state.Cluster) *events.Variant {
	return identify(r.revision, r.basisOf(c), c)
}

func identify(revision *state.Revision, b *basis, c *state.Cluster) *events.Variant {
	variant := new(events.Variant)
	id := append(strconv.AppendInt([]byte(revision.Digest), int64(revision.Index), 10), b.name...)
	for _, o := range b.overrides {
		if inputs := o.appendInputs(nil, c); len(inputs) > 0 {
			variant.Overrides = append(variant.Overrides, o.ref)
			id = fmt.Appendf(id, ";%s %s %d %s", o.ref.Key, o.uid, o.ref.Index, inputs)
		}
	}
	variant.ID = events.Sum(id)
	return variant
}
