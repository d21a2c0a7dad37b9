package facts

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Content is what a bundle held at one time.
type Content struct {
	ID     events.Digest
	Bundle events.Key
	// Seq is the event that made it, and Number counts the bundle's contents from 1.
	Seq    uint64
	Number int
	// Origin is the latest state of the source that gave this content.
	Origin pennant.Origin `json:",omitzero"`
	// Objects is sorted by key and never changes.
	Objects []events.ManifestRef

	// The rest is set only for a chart.
	Chart      *events.BundleChart                 `json:",omitempty"`
	Renderings map[events.Digest]*events.Rendering `json:",omitempty"`
	Clusters   map[string]Record                   `json:",omitempty"`
	// Besides lists the objects that some rendering has had and Objects lacks.
	Besides []events.Key `json:",omitempty"`
	// Rendered is the last event that recorded renderings.
	Rendered uint64 `json:",omitempty"`
}

// Record names the renderings of one cluster. A failure leaves the last good one, for lookups.
type Record struct {
	Good   events.Digest `json:"g,omitempty"`
	Failed events.Digest `json:"f,omitempty"`
}

// Version returns what a revision notes of the content.
func (c *Content) Version() events.BundleVersion {
	version := events.BundleVersion{Key: c.Bundle, Origin: c.Origin}
	if c.Chart != nil {
		version.Chart = c.ID
	}
	return version
}

func (c *Content) record(s *state.Folding, renderings []events.ClusterRendering) {
	c.Rendered = s.Event.Seq
	for _, r := range renderings {
		if c.Renderings[r.ID] == nil {
			s.RetainManifests(r.Set)
			state.Put(&c.Renderings, r.ID, &r.Rendering)
		}
		for _, ref := range r.Set {
			if _, found := state.FindRef(c.Objects, ref.Key); !found && !slices.Contains(c.Besides, ref.Key) {
				c.Besides = append(c.Besides, ref.Key)
			}
		}
		for _, name := range r.Clusters {
			record := Record{Good: r.ID}
			if r.Failure != "" {
				record = Record{Good: c.Clusters[name].Good, Failed: r.ID}
			}
			if s.Clusters[name] != nil {
				state.Put(&c.Clusters, name, record)
			}
		}
	}
	used := map[events.Digest]bool{}
	for _, record := range c.Clusters {
		used[record.Good], used[record.Failed] = true, true
	}
	for id, rendering := range c.Renderings {
		if !used[id] {
			s.ReleaseManifests(rendering.Set)
			delete(c.Renderings, id)
		}
	}
}
