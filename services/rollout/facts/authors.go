package facts

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// noteAuthor records who wrote or deleted an object, in each staged placement that this changes.
func (v *Rollouts) noteAuthor(s *state.Folding, change state.ObjectChange) {
	e := s.Event
	if s.Features.Level() == 1 || e.Author == "" {
		return
	}
	edited := !change.SameObject() || change.Old.Generation != change.New.Generation
	for key := range s.Touched() {
		id, _ := key.Placement()
		if p := s.Placements[id]; p != nil && p.External() && (p.Selection.Asked == e.Seq || p.OverridesChanged == e.Seq || key == change.Key && edited) {
			state.Put(&v.of(p).Authors, e.Author, e.Seq)
		}
	}
}

// takeAuthors settles whose change a run carries, when its overrides are settled too.
func (r *Rollout) takeAuthors(s *state.Folding, p *state.Placement, run *Run) {
	revision := p.Revision(run.Revision)
	if revision == p.Newest() && len(r.Authors) > 0 {
		run.Carries = s.Event.Seq
	}
	if !run.Strategy.IndependentApproval {
		return
	}
	// What was written before the placement selected it, or was staged, is known by its last author.
	authors, before := slices.Collect(maps.Keys(r.Authors)), new(state.Revision)
	if good, found := r.LastGood(); found && p.Revision(good) != nil {
		before = p.Revision(good)
	} else {
		for _, override := range s.OverridesOf(p) {
			authors = append(authors, override.Author)
		}
	}
	for _, key := range sourcesOfChange(before, revision) {
		if o := s.Objects[key]; o != nil {
			authors = append(authors, o.Author)
		}
	}
	if revision != p.Newest() {
		authors = append(authors, s.Objects[run.Key].Author) // Going back is a change too.
	}
	slices.Sort(authors)
	run.Authors = slices.DeleteFunc(slices.Compact(authors), func(name string) bool { return name == "" })
}

// sourcesOfChange lists the objects, envelopes and bundles on the hub from which a revision has anything new.
func sourcesOfChange(before, after *state.Revision) (keys []events.Key) {
	for _, ref := range after.Objects {
		if had, _ := before.Find(ref.Key); had != ref {
			keys = append(keys, cmp.Or(ref.Envelope, ref.Key))
		}
	}
	for _, bundle := range after.Bundles {
		if !slices.ContainsFunc(before.Bundles, func(had events.BundleVersion) bool { return had.Key == bundle.Key }) {
			keys = append(keys, bundle.Key)
		}
	}
	return keys
}

// forgetAuthors drops those whose changes have all gone out with a run.
func (r *Rollout) forgetAuthors(run *Run) {
	maps.DeleteFunc(r.Authors, func(_ string, seq uint64) bool { return seq <= run.Carries })
}

// Bars reports whether a user may neither approve nor skip the run's stages.
func (run *Run) Bars(user string) bool { return slices.Contains(run.Authors, user) }
