package plan

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Between says how what is released to clusters differs between two states, for
// the placements that keep accepts. Unlike a plan it shows a rollout as far as
// it had come.
func Between(before, after *state.State, keep func(events.PlacementID) bool) (changes []Placement) {
	c := &comparison{before: before, after: after, diffs: map[[2]events.Digest]string{}}
	for _, id := range sortedUnion(state.SortedKeys(before.Placements), state.SortedKeys(after.Placements)) {
		if !keep(id) {
			continue
		}
		old, updated := before.Placements[id], after.Placements[id]
		was, is := releasedTo(old), releasedTo(updated)
		change := Placement{ID: id, Action: actionOf(old, updated), Gained: without(is, was), Lost: without(was, is)}
		var moves groups[move]
		for _, cluster := range slices.Concat(is, change.Lost) {
			// A cluster that leaves the fleet keeps its workloads.
			if after.Clusters[cluster] != nil {
				moves.add(move{released(old, cluster), released(updated, cluster)}, cluster)
			}
		}
		c.describe(&change, moves, true)
		if change.Action != events.Unchanged || change.changesClusters() {
			changes = append(changes, change)
		}
	}
	return changes
}

// ObjectsBetween lists the hub's objects that differ between two states.
func ObjectsBetween(before, after *state.State, keep func(events.Key) bool) (changes []events.Result) {
	for _, key := range sortedUnion(state.SortedKeys(before.Objects), state.SortedKeys(after.Objects)) {
		switch old, updated := before.Objects[key], after.Objects[key]; {
		case !keep(key):
		case old == nil:
			changes = append(changes, events.Result{Key: key, Action: events.Created})
		case updated == nil:
			changes = append(changes, events.Result{Key: key, Action: events.Deleted})
		case old.Seq != updated.Seq:
			changes = append(changes, events.Result{Key: key, Action: events.Configured})
		}
	}
	return changes
}

func sortedUnion[T ~string](a, b []T) []T {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

func releasedTo(p *state.Placement) []string {
	if p == nil {
		return nil
	}
	return slices.DeleteFunc(state.SortedKeys(p.Targets), func(cluster string) bool { return !p.Targets[cluster].Released() })
}

func released(p *state.Placement, cluster string) *state.Variant {
	if p == nil || p.Targets[cluster] == nil {
		return nil
	}
	return p.Variants[p.Targets[cluster].Variant]
}
