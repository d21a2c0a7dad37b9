package plan

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// addDeletions leaves out what another placement keeps on a cluster, and merges
// clusters that lose the same objects.
func (c *comparison) addDeletions(change *Placement, keys []events.Key, clusters []string, abandoned bool) {
	others := make([][]events.PlacementID, len(keys))
	for i, key := range keys {
		others[i] = slices.DeleteFunc(c.after.MaySelect(key), func(id events.PlacementID) bool { return id == change.ID })
	}
	for _, cluster := range clusters {
		var gone []events.Key
		for i, key := range keys {
			if !slices.ContainsFunc(others[i], func(id events.PlacementID) bool { return keeps(c.after.Placements[id], cluster, key) }) {
				gone = append(gone, key)
			}
		}
		at := slices.IndexFunc(change.Deletions, func(d Deletion) bool { return d.Abandoned == abandoned && slices.Equal(d.Objects, gone) })
		if at >= 0 {
			change.Deletions[at].Clusters = append(change.Deletions[at].Clusters, cluster)
		} else if len(gone) > 0 {
			change.Deletions = append(change.Deletions, Deletion{Objects: gone, Clusters: []string{cluster}, Abandoned: abandoned})
		}
	}
}

func keeps(p *state.Placement, cluster string, key events.Key) bool {
	variant := headedFor(p, cluster)
	if variant == nil || p.WantedSettings().Apply.Type == placement.ReportDiff {
		return false
	}
	_, selected := p.Revision(variant.Revision).Find(key)
	return selected && !slices.Contains(variant.Dropped, key)
}

func abandons(p *state.Placement) bool {
	strategy := p.Spec.Strategy.DeleteStrategy
	return strategy != nil && strategy.PropagationPolicy == placement.Abandon
}
