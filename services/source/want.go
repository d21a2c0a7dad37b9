package source

import (
	"maps"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/source/facts"
)

// want is a cluster's need of a rendering. It can outlive the state that it is from.
type want struct {
	cluster *state.Cluster
	input   events.Digest
	served  events.APIs
	upgrade bool
	past    *past
}

// past is what a bundle has last rendered for a cluster, which answers a chart's lookups.
type past struct {
	manifests map[events.Key]*events.Manifest
	sum       events.Digest
}

// takes reports whether a rendering that was made for other clusters will do.
// One that looked something up will not if the cluster has a past of its own,
// since it would then get another's password.
func (w *want) takes(r *events.Rendering) bool {
	return facts.Fits(r, w.input, w.cluster.APIs, w.served) && r.Upgrade == w.upgrade &&
		(r.Looked == "" || r.Looked == w.past.sum || len(w.past.manifests) == 0 && r.Failure == "")
}

// wantFinder describes the clusters of one state to one bundle.
type wantFinder struct {
	s        *state.State
	bundle   events.Key
	layers   facts.Layers
	contents []*facts.Content
	// pasts holds each past by the renderings that it is made of.
	pasts map[string]*past
}

func newWantFinder(s *state.State, bundle events.Key, layers facts.Layers) *wantFinder {
	return &wantFinder{s: s, bundle: bundle, layers: layers, contents: contentsOf(s, bundle), pasts: map[string]*past{}}
}

// want describes a cluster. The content is nil if it is yet to be made.
func (f *wantFinder) want(c *state.Cluster, content *facts.Content) *want {
	w := &want{cluster: new(*c), input: f.layers.Input(c), served: f.s.APIs[c.APIs], upgrade: f.installed(c.Name), past: f.pastOf(c.Name)}
	if content != nil {
		// Rendering one content again is no upgrade of it.
		if before := content.Renderings[content.Clusters[c.Name].Good]; before != nil {
			w.upgrade = before.Upgrade
		}
	}
	return w
}

// installed reports whether some placement has released the bundle to a cluster.
func (f *wantFinder) installed(cluster string) bool {
	return slices.ContainsFunc(f.s.MaySelect(f.bundle), func(id events.PlacementID) bool {
		p, target := f.s.Placements[id], f.s.ReleasedTo(id, cluster)
		return target != nil && slices.ContainsFunc(p.Revision(p.Variants[target.Variant].Revision).Bundles,
			func(version events.BundleVersion) bool { return version.Key == f.bundle })
	})
}

// pastOf lays a cluster's renderings over each other, the newest on top. So a
// Secret that one version of a chart lacks is still found by the next.
func (f *wantFinder) pastOf(cluster string) *past {
	var name []byte
	for _, content := range f.contents {
		name = append(append(name, content.Clusters[cluster].Good...), ';')
	}
	if known := f.pasts[string(name)]; known != nil {
		return known
	}
	p := &past{manifests: map[events.Key]*events.Manifest{}}
	for _, content := range f.contents {
		if r := content.Renderings[content.Clusters[cluster].Good]; r != nil {
			maps.Copy(p.manifests, manifestsOf(f.s, state.ApplyDelta(content.Objects, r.Set, r.Removed)))
		}
	}
	refs := make([]events.ManifestRef, 0, len(p.manifests))
	for _, key := range state.SortedKeys(p.manifests) {
		refs = append(refs, p.manifests[key].Ref())
	}
	p.sum, f.pasts[string(name)] = events.SumRefs(refs), p
	return p
}

func manifestsOf(s *state.State, refs []events.ManifestRef) map[events.Key]*events.Manifest {
	manifests := make(map[events.Key]*events.Manifest, len(refs))
	for _, ref := range refs {
		manifests[ref.Key] = s.Manifest(ref.Digest)
	}
	return manifests
}
