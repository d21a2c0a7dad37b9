package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// overwrites lists the differences that members have reported and left alone, and
// that a change of the apply strategy would have them overwrite.
func overwrites(old, updated *state.Placement, withValues bool) (list []Overwrite) {
	if old == nil || old.Settings == nil || updated == nil {
		return nil
	}
	writes := func(strategy placement.ApplyStrategy) (foreign, drifted bool) {
		return state.AdoptsDiffering(events.Settings{Apply: strategy}),
			strategy.Type != placement.ReportDiff && cmp.Or(strategy.WhenToApply, placement.ApplyAlways) == placement.ApplyAlways
	}
	takesOver, repairs := writes(updated.WantedSettings().Apply)
	index := map[string]int{}
	for _, cluster := range updated.Scheduled() {
		t := old.Targets[cluster]
		if t == nil || t.Outcome == nil {
			continue
		}
		var diffs []events.ObjectDiff
		tookOver, repaired := writes(old.SettingsOf(t).Apply)
		if takesOver && !tookOver {
			diffs = t.Outcome.Diffs
		}
		if repairs && !repaired {
			diffs = slices.Concat(diffs, t.Outcome.Drifts)
		}
		for _, diff := range diffs {
			o := Overwrite{Key: diff.Key, Missing: diff.Generation == nil}
			if withValues && !o.Missing {
				o.Fields = diff.Fields
			}
			name := fmt.Sprint(o)
			if _, known := index[name]; !known {
				index[name] = len(list)
				list = append(list, o)
			}
			list[index[name]].Clusters = append(list[index[name]].Clusters, cluster)
		}
	}
	return list
}
