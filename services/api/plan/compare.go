package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout"
	rolloutfacts "github.com/pennant-fleet/pennant/services/rollout/facts"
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

func (c *comparison) placement(id events.PlacementID, withDiffs bool) (Placement, bool) {
	old, updated := c.before.Placements[id], c.after.Placements[id]
	change := Placement{ID: id, Action: actionOf(old, updated)}
	was, is := scheduled(old), scheduled(updated)
	change.Gained, change.Lost = without(is, was), without(was, is)
	var moves groups[move]
	var failures groups[string]
	for _, cluster := range slices.Concat(is, change.Lost) {
		from, to := headedFor(old, cluster), headedFor(updated, cluster)
		switch failure := failureOn(updated, cluster); {
		case failure != "" && failure != failureOn(old, cluster):
			failures.add(failure, cluster)
		// A cluster that leaves the fleet keeps its workloads.
		case failure == "" && c.after.Clusters[cluster] != nil:
			moves.add(move{from, to}, cluster)
		}
	}
	for _, failure := range failures.keys {
		change.Failures = append(change.Failures, events.RenderFailure{Message: failure, Clusters: failures.members[failure]})
	}
	for _, m := range moves.keys {
		c.describe(&change, m, moves.members[m], withDiffs)
	}
	changed := change.Action != events.Unchanged || len(change.Gained)+len(change.Lost)+len(change.Variants)+len(change.Deletions)+len(change.Failures) > 0
	if updated != nil {
		change.Notes = notes(c.after, updated)
		changed = changed || old != nil && !slices.Equal(change.Notes, notes(c.before, old))
	}
	return change, changed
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

func (c *comparison) describe(change *Placement, m move, clusters []string, withDiffs bool) {
	left := map[events.Key]events.Digest{}
	for _, ref := range objectsOf(m.from) {
		left[ref.Key] = ref.Digest
	}
	variant := Variant{Clusters: clusters}
	for _, ref := range objectsOf(m.to) {
		if old := left[ref.Key]; old != ref.Digest {
			if variant.Changed++; withDiffs && c.spent < maxDiffBytes {
				variant.Objects = append(variant.Objects, c.diff(old, ref))
			}
		}
		delete(left, ref.Key)
	}
	if variant.Changed > 0 {
		change.addVariant(variant)
	}
	if len(left) > 0 {
		p := cmp.Or(c.after.Placements[change.ID], c.before.Placements[change.ID])
		if p.WantedSettings().Apply.Type != placement.ReportDiff {
			c.addDeletions(change, state.SortedKeys(left), clusters, change.Action == events.Deleted && abandons(p))
		}
	}
}

// addVariant merges clusters whose variants differ but change alike.
func (p *Placement) addVariant(variant Variant) {
	at := slices.IndexFunc(p.Variants, func(v Variant) bool { return len(v.Objects) == v.Changed && slices.Equal(v.Objects, variant.Objects) })
	if at < 0 || len(variant.Objects) < variant.Changed {
		p.Variants = append(p.Variants, variant)
		return
	}
	p.Variants[at].Clusters = append(p.Variants[at].Clusters, variant.Clusters...)
}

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

func notes(s *state.State, p *state.Placement) []string {
	notes := slices.Clone(p.Unmatched)
	if p.Invalid != "" {
		notes = []string{"the selection is invalid, so what is placed stays: " + p.Invalid}
	}
	if picked := len(p.Scheduled()); picked < p.Schedule.Wanted || picked == 0 {
		note := fmt.Sprintf("placed on %d of %d wanted clusters", picked, p.Schedule.Wanted)
		for _, rejected := range p.Schedule.Rejected {
			note += fmt.Sprintf("; %d rejected: %s", rejected.Count, rejected.Reason)
		}
		notes = append(notes, note)
	}
	if removal := rollout.HeldRemoval(s, p); removal != nil {
		notes = append(notes, removal.Message)
	}
	if rolloutfacts.Of(s).For(p.ID).Paused != nil {
		notes = append(notes, "the rollout is paused")
	}
	if p.External() {
		notes = append(notes, "the strategy is External, so nothing reaches a cluster until a staged run")
	}
	if p.WantedSettings().Apply.Type == placement.ReportDiff {
		notes = append(notes, "the apply type is ReportDiff, so members compare and write nothing")
	}
	return notes
}

// groups collects clusters by key, in the order in which the keys come.
type groups[K comparable] struct {
	keys    []K
	members map[K][]string
}

func (g *groups[K]) add(key K, cluster string) {
	if g.members == nil {
		g.members = map[K][]string{}
	}
	if g.members[key] = append(g.members[key], cluster); len(g.members[key]) == 1 {
		g.keys = append(g.keys, key)
	}
}
