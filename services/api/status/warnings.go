package status

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/placed"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// maxWarnings bounds those of one placement.
const maxWarnings = 200

// Warning is something about an object that its author should know, and that fails nothing.
type Warning struct {
	events.Warning
	// Clusters are those that gave the warning. There are none if the hub gives it.
	Clusters []string `json:"clusters,omitempty"`
}

// Warnings lists what the hub leaves out of the objects that a placement selects, and what its members warned of.
func Warnings(s *state.State, p *state.Placement) []Warning {
	clusters := map[events.Warning][]string{}
	for _, key := range nearSelection(s, p) {
		o := s.Objects[key]
		var obj unstructured.Unstructured
		if !s.Selects(p, o) || !placed.MayWarn(key, o.JSON, len(o.Placed)) || obj.UnmarshalJSON(o.JSON) != nil {
			continue
		}
		var manifests []events.Manifest
		for _, ref := range o.Placed {
			manifests = append(manifests, events.Manifest{Key: ref.Key, Body: s.Manifest(ref.Digest).Body})
		}
		for _, message := range placed.Warnings(&obj, manifests) {
			clusters[events.Warning{Key: key, Message: message}] = nil
		}
	}
	for _, name := range state.SortedKeys(p.Targets) {
		if outcome := p.Targets[name].Outcome; outcome != nil {
			for _, w := range outcome.Warnings {
				w.Message = clip(w.Message, maxDetail)
				clusters[w] = append(clusters[w], name)
			}
		}
	}
	sorted := slices.SortedFunc(maps.Keys(clusters), func(a, b events.Warning) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.Message, b.Message))
	})
	var warnings []Warning
	for _, w := range sorted[:min(len(sorted), maxWarnings)] {
		warnings = append(warnings, Warning{w, clusters[w]})
	}
	return warnings
}

// nearSelection lists the keys that a placement may select, with those that have no placed form.
func nearSelection(s *state.State, p *state.Placement) (keys []events.Key) {
	if home := p.HomeNamespace(); home != "" {
		keys = append(keys, s.InNamespace(home)...)
	}
	if newest := p.Newest(); newest != nil {
		for _, ref := range newest.Objects {
			if ref.Key.Namespace() == "" {
				keys = append(keys, ref.Key)
			}
			if ref.Key == state.NamespaceKey(ref.Key.Name()) && ref.Key.Name() != p.HomeNamespace() {
				keys = append(keys, s.InNamespace(ref.Key.Name())...)
			}
		}
	}
	return keys
}
