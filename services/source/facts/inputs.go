package facts

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/match"
	"github.com/pennant-fleet/pennant/services/internal/kube/variables"
)

// The fold does not call what is in this file. It is how the source service and
// the deciders agree on whether a recorded rendering is still right for a cluster.

// Layer is a layer of values, ready to match clusters.
type Layer struct {
	events.ValuesLayer
	// Template holds the values, or the name of their file as a JSON string.
	Template variables.Template
	clusters match.Labels
}

// Layers are a chart's layers of values, in order.
type Layers []Layer

// LayersOf prepares a chart's layers.
func LayersOf(chart *events.BundleChart) Layers {
	layers := make(Layers, len(chart.Layers))
	for i, layer := range chart.Layers {
		text := layer.Values
		if layer.File != "" {
			text, _ = json.Marshal(layer.File) // a string always encodes
		}
		layers[i] = Layer{layer, variables.Parse(text, variables.Level), match.NewLabels(layer.Clusters)}
	}
	return layers
}

// Matches reports whether the layer is for a cluster.
func (l *Layer) Matches(c *state.Cluster) bool {
	return l.Clusters == nil || l.clusters.Matches(c.Labels)
}

// Input sums what a chart reads of a cluster, apart from its APIs.
func (layers Layers) Input(c *state.Cluster) events.Digest {
	inputs := strconv.AppendQuote(nil, c.Facts.Kubernetes)
	for i := range layers {
		if layers[i].Matches(c) {
			inputs = layers[i].Template.AppendInputs(append(strconv.AppendInt(append(inputs, ';'), int64(i), 10), ':'), c.Variables())
		}
	}
	return events.Sum(inputs)
}

// Fits reports whether a rendering was made for a cluster with this input and these APIs.
func Fits(r *events.Rendering, input, apis events.Digest, served events.APIs) bool {
	if r.Input != input || r.APIs != "" && r.APIs != cmp.Or(apis, NoAPIs) {
		return false
	}
	for api, was := range r.Asked {
		at := strings.LastIndexByte(api, '/')
		_, isVersion := served[api]
		if was != (isVersion || at > 0 && slices.Contains(served[api[:at]], api[at+1:])) {
			return false
		}
	}
	return true
}

// NoAPIs stands in a rendering for the list of a cluster that has not told its APIs.
const NoAPIs events.Digest = "unknown"

// Chart finds the renderings of one content. It must not outlive its state.
type Chart struct {
	*Content
	Layers Layers

	s *state.State
	// past is set once the bundle has another content, or is gone.
	past bool
}

// ChartsOf returns the charts of a revision.
func ChartsOf(s *state.State, revision *state.Revision) (charts []*Chart) {
	for _, content := range Of(s).Charts(revision) {
		charts = append(charts, NewChart(s, content))
	}
	return charts
}

// NewChart prepares to find the renderings of a content that is a chart.
func NewChart(s *state.State, content *Content) *Chart {
	return &Chart{Content: content, Layers: LayersOf(content.Chart), s: s, past: Of(s).Current(content.Bundle) != content}
}

// For returns a cluster's rendering, which may be a failure, or nil if the source
// service has yet to make it. What a past content was rendered to stands whatever
// becomes of the cluster, so that a rollback never renders.
func (c *Chart) For(cluster *state.Cluster) *events.Rendering {
	record := c.Clusters[cluster.Name]
	if c.past && record.Good != "" {
		return c.Renderings[record.Good]
	}
	r := c.Renderings[cmp.Or(record.Failed, record.Good)]
	if r == nil || !Fits(r, c.Layers.Input(cluster), cluster.APIs, c.s.APIs[cluster.APIs]) {
		return nil
	}
	return r
}

// Wanted returns the clusters for which placements keep the chart rendered, sorted.
func (c *Chart) Wanted() (names []string) {
	for _, id := range Of(c.s).Holders(c.ID) {
		p := c.s.Placements[id]
		if slices.ContainsFunc(p.ToRender(), func(r *state.Revision) bool { return slices.Contains(Of(c.s).Charts(r), c.Content) }) {
			names = append(names, p.Scheduled()...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
