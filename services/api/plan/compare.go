package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/workload"
)

// comparison compares two states, one placement at a time.
type comparison struct {
	before, after *state.State
	// diffs remembers the diff of each pair of manifests; spent counts the bytes listed.
	diffs map[[2]events.Digest]string
	spent int
}

// move is a change from one variant to another. Nil stands for nothing.
type move struct{ from, to *state.Variant }

// placement compares what a placement has released with where it is headed. It
// also returns the moves between variants, with their clusters.
func (c *comparison) placement(id events.PlacementID, withDiffs bool) (change Placement, moves groups[move], changed bool) {
	old, updated := c.before.Placements[id], c.after.Placements[id]
	was, is := releasedTo(old), scheduled(updated)
	change = Placement{ID: id, Action: actionOf(old, updated), Gained: without(is, was), Lost: without(was, is)}
	var failures groups[string]
	for _, cluster := range slices.Concat(is, change.Lost) {
		if failure := failureOn(updated, cluster); failure != "" {
			failures.add(failure, cluster)
		} else if c.after.Clusters[cluster] != nil { // A cluster that leaves the fleet keeps its workloads.
			moves.add(move{released(old, cluster), headedFor(updated, cluster)}, cluster)
		}
	}
	for _, failure := range failures.keys {
		change.Failures = append(change.Failures, events.RenderFailure{Message: failure, Clusters: failures.members[failure]})
	}
	c.describe(&change, moves, withDiffs)
	change.Shares = shareChanges(workload.NewReader(c.before.Manifest), old, updated)
	change.Overwrites = overwrites(old, updated, withDiffs)
	changed = change.Action != events.Unchanged || change.changesClusters() || len(change.Failures) > 0
	if deferred := slices.DeleteFunc(slices.Clone(change.Lost), func(name string) bool { return !c.after.Deferred(id, name) }); len(deferred) > 0 {
		change.Notes = []string{"the removal from " + prose.First(3, deferred) + " waits for a maintenance window"}
	}
	if updated != nil {
		change.Notes = notes(c.after, updated)
		changed = changed || old != nil && !slices.Equal(change.Notes, notes(c.before, old))
	}
	return change, moves, changed
}

func actionOf(old, updated *state.Placement) events.Action {
	switch {
	case old == nil:
		return events.Created
	case updated == nil:
		return events.Deleted
	case old.Generation != updated.Generation:
		return events.Configured
	}
	return events.Unchanged
}

func scheduled(p *state.Placement) []string {
	if p == nil {
		return nil
	}
	return p.Scheduled()
}

// without returns the names that are not among the others, which are sorted.
func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		_, found := slices.BinarySearch(others, name)
		return found
	})
}

// headedFor returns the variant that a cluster has once every rollout has ended.
func headedFor(p *state.Placement, cluster string) *state.Variant {
	if p == nil || p.Current() == nil || p.Targets[cluster] == nil || !p.Targets[cluster].Scheduled() {
		return nil
	}
	return cmp.Or(p.Variants[p.Current().Rendered[cluster]], p.Variants[p.Targets[cluster].Variant])
}

func failureOn(p *state.Placement, cluster string) string {
	if p == nil || p.Current() == nil || p.Targets[cluster] == nil || !p.Targets[cluster].Scheduled() {
		return ""
	}
	return p.Current().Failures[cluster]
}

func objectsOf(variant *state.Variant) []events.ManifestRef {
	if variant == nil {
		return nil
	}
	return variant.Objects()
}

// edit is a change of one object to a manifest, from another or from none.
type edit struct {
	from events.Digest
	to   events.ManifestRef
}

// edits lists the objects that a move adds or changes, and those that it removes.
func (m move) edits() (edits []edit, removed []events.Key) {
	if m.from != nil && m.to != nil && m.from.ID == m.to.ID {
		return nil, nil
	}
	left := map[events.Key]events.Digest{}
	for _, ref := range objectsOf(m.from) {
		left[ref.Key] = ref.Digest
	}
	for _, ref := range objectsOf(m.to) {
		if left[ref.Key] != ref.Digest {
			edits = append(edits, edit{left[ref.Key], ref})
		}
		delete(left, ref.Key)
	}
	return edits, state.SortedKeys(left)
}

// describe fills in a placement's variants and deletions. Each diff is listed once,
// with all the clusters that get it, however much else differs between them.
func (c *comparison) describe(change *Placement, moves groups[move], withDiffs bool) {
	var edits groups[edit]
	p := cmp.Or(c.after.Placements[change.ID], c.before.Placements[change.ID])
	for _, m := range moves.keys {
		changed, removed := m.edits()
		for _, e := range changed {
			edits.add(e, moves.members[m]...)
		}
		if len(removed) > 0 && p.WantedSettings().Apply.Type != placement.ReportDiff {
			c.addDeletions(change, removed, moves.members[m], change.Action == events.Deleted && abandons(p))
		}
	}
	// Different manifests can change alike, as when overrides differ far from the change.
	var diffs groups[ObjectDiff]
	for _, e := range edits.keys {
		diff := ObjectDiff{Key: e.to.Key, Added: e.from == ""}
		if withDiffs && c.spent < maxDiffBytes {
			diff = c.diff(e.from, e.to)
		}
		diffs.add(diff, edits.members[e]...)
	}
	byClusters := map[string]int{}
	for _, diff := range diffs.keys {
		clusters := slices.Sorted(slices.Values(diffs.members[diff]))
		name := strings.Join(clusters, ",")
		if _, known := byClusters[name]; !known {
			byClusters[name] = len(change.Variants)
			change.Variants = append(change.Variants, Variant{Clusters: clusters})
		}
		variant := &change.Variants[byClusters[name]]
		variant.Changed++
		if diff.Diff != "" {
			variant.Objects = append(variant.Objects, diff)
		}
	}
}

// groups collects clusters by key, in the order in which the keys come.
type groups[K comparable] struct {
	keys    []K
	members map[K][]string
}

func (g *groups[K]) add(key K, clusters ...string) {
	if g.members == nil {
		g.members = map[K][]string{}
	}
	if g.members[key] == nil {
		g.keys = append(g.keys, key)
	}
	g.members[key] = append(g.members[key], clusters...)
}
