package render

import (
	"errors"
	"fmt"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/workload"
	sourcefacts "github.com/pennant-fleet/pennant/services/source/facts"
)

// basis is the revision as some clusters get it before overrides. A revision
// without charts has one. With charts, each of their outputs makes another.
type basis struct {
	// name tells the basis from the revision's others. It is empty if its objects are the revision's.
	name    string
	objects []events.ManifestRef
	// overrides are those that reach some object, and reached holds those objects, sorted by key.
	overrides []*override
	reached   []*object
	// edited holds those of reached that differ from the last rendered revision's, once that is asked.
	edited  []*object
	results map[string]result
	// divided holds the numbers that the placement divides, once they have been looked for.
	divided []workload.Count
	// err is why a chart has no output for the clusters.
	err error
}

var errNotRendered = errors.New("a chart has yet to be rendered")

// Ready reports whether the source service has rendered the revision's charts for a cluster,
// and the selector has looked for what their output depends on.
func (r *Renderer) Ready(c *state.Cluster) bool {
	if len(r.charts) > 0 && r.p.Spec.Dependencies.Included() && r.p.Selection.Pending() {
		return false
	}
	for _, chart := range r.charts {
		if chart.For(c) == nil {
			return false
		}
	}
	return true
}

func (r *Renderer) basisOf(c *state.Cluster) *basis {
	renderings, ids := make([]*events.Rendering, len(r.charts)), ""
	for i, chart := range r.charts {
		renderings[i] = chart.For(c)
		if renderings[i] == nil {
			return &basis{name: "none", err: errNotRendered}
		}
		ids += string(renderings[i].ID)
	}
	if r.bases[ids] == nil {
		b := &basis{objects: state.ApplyDelta(r.revision.Objects, nil, r.revision.IfNeeded), results: map[string]result{}}
		for i, chart := range r.charts {
			if b.err == nil {
				b.err = b.add(chart, renderings[i])
			}
		}
		r.addDependencies(b)
		r.reach(b)
		r.bases[ids] = b
	}
	return r.bases[ids]
}

// add puts a chart's output for some clusters in the place of the one in the revision.
func (b *basis) add(chart *sourcefacts.Chart, rendering *events.Rendering) error {
	if rendering.Failure != "" {
		b.name = "failed"
		return fmt.Errorf("%s: %s", events.BundleVersion{Key: chart.Bundle}, rendering.Failure)
	}
	output := rendering.Output()
	if output == "" {
		return nil
	}
	// isOthers is true of an object that the placement has from elsewhere.
	isOthers := func(key events.Key) bool {
		held, found := state.FindRef(b.objects, key)
		own, _ := state.FindRef(chart.Objects, key)
		return found && held != own
	}
	var set []events.ManifestRef
	for _, ref := range rendering.Set {
		if !isOthers(ref.Key) {
			set = append(set, ref)
		} else if !ref.IsBareNamespace() {
			return fmt.Errorf("%s is selected twice", ref.Key)
		}
	}
	var removed []events.Key
	for _, key := range rendering.Removed {
		if !isOthers(key) {
			removed = append(removed, key)
		}
	}
	b.name += fmt.Sprintf(";%s %s", chart.ID, output)
	b.objects = state.ApplyDelta(b.objects, set, removed)
	return nil
}
