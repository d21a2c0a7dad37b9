package scheduler

import (
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/override/render"
	sourcefacts "github.com/pennant-fleet/pennant/services/source/facts"
)

const (
	crdKind        = "CustomResourceDefinition.apiextensions.k8s.io"
	apiServiceKind = "APIService.apiregistration.k8s.io"
)

// needs knows which APIs a placement's newest revision needs a cluster to serve.
type needs struct {
	s     *state.State
	p     *state.Placement
	kinds []*neededKind
	// missing holds the kinds that each distinct list of APIs lacks. A fleet has few such lists.
	missing  map[events.Digest][]*neededKind
	renderer *render.Renderer
}

type neededKind struct {
	schema.GroupVersionKind
	objects []events.Key
	reason  string
}

func newNeeds(s *state.State, p *state.Placement) *needs {
	n := &needs{s: s, p: p, missing: map[events.Digest][]*neededKind{}}
	if p.Newest() == nil {
		return n
	}
	charts := sourcefacts.Of(s).Charts(p.Newest())
	for _, ref := range p.Newest().Objects {
		// A chart is rendered for each cluster's APIs, so what it gave one says nothing of what another needs.
		if slices.ContainsFunc(charts, func(chart *sourcefacts.Content) bool { _, own := state.FindRef(chart.Objects, ref.Key); return own }) {
			continue
		}
		gvk := schema.GroupVersionKind{Group: ref.Key.Group(), Version: s.Stored(ref.Digest).Whole.Version, Kind: ref.Key.Kind()}
		i := slices.IndexFunc(n.kinds, func(kind *neededKind) bool { return kind.GroupVersionKind == gvk })
		if i < 0 {
			i = len(n.kinds)
			n.kinds = append(n.kinds, &neededKind{GroupVersionKind: gvk, reason: notServed + gvk.GroupVersion().String() + " " + gvk.Kind})
		}
		n.kinds[i].objects = append(n.kinds[i].objects, ref.Key)
	}
	return n
}

// unmet names a kind that the cluster would get and does not serve, or returns "".
func (n *needs) unmet(c *state.Cluster) string {
	missing, known := n.missing[c.APIs]
	if !known {
		for _, kind := range n.kinds {
			if !n.s.Serves(c, kind.GroupVersion().String(), kind.Kind) && !n.brings(kind.GroupVersionKind) {
				missing = append(missing, kind)
			}
		}
		n.missing[c.APIs] = missing
	}
	for _, kind := range missing {
		if n.renderer == nil {
			n.renderer = render.New(n.s, n.p, n.p.Newest())
		}
		// A Delete override is the usual way to spare a cluster a kind that it lacks.
		if slices.ContainsFunc(kind.objects, func(key events.Key) bool { return !n.renderer.Deletes(c, key) }) {
			return kind.reason
		}
	}
	return ""
}

// brings reports whether the placement holds the kind's CRD or APIService.
func (n *needs) brings(gvk schema.GroupVersionKind) bool {
	return slices.ContainsFunc(n.p.Newest().Objects, func(ref events.ManifestRef) bool {
		switch ref.Key.GroupKind() {
		case apiServiceKind:
			return ref.Key.Name() == gvk.Version+"."+gvk.Group
		case crdKind:
			var crd struct {
				Spec struct{ Names struct{ Kind string } }
			}
			// A CRD's name ends in its group, which spares decoding the others.
			return schema.ParseGroupResource(ref.Key.Name()).Group == gvk.Group &&
				json.Unmarshal(n.s.Manifest(ref.Digest).Body, &crd) == nil && crd.Spec.Names.Kind == gvk.Kind
		}
		return false
	})
}
