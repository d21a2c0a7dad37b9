// Package override decides in what form a placement reaches each cluster. It
// answers for every revision, with or without overrides, and records each
// distinct variant once, with the clusters that get it.
package override

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/override/render"
	"github.com/pennant-fleet/pennant/services/selector/sessions"
)

// Decider is the override service. Its keys are placement ids.
var Decider = decide.Decider{Name: "override", All: decide.AllPlacements, Keys: keys, Decide: decideFor}

func keys(_ *state.State, change *state.Change) []string {
	return decide.ChangedPlacements(change, state.RenderAsked|state.SelectionAnswered|state.ScheduleChanged)
}

func decideFor(s *state.State, key string, now time.Time) decide.Result {
	p := s.Placements[events.PlacementID(key)]
	if p == nil || !p.ReadyToRender() {
		return decide.Result{}
	}
	if until, held := sessions.HeldUntil(s, p.ID, now); held {
		return decide.Result{Wake: until}
	}
	a := newAnswer(s, p)
	clusters := p.Scheduled()
	for _, revision := range p.ToRender() {
		renderer := render.New(s, p, revision)
		// The source service's answer asks again.
		if slices.ContainsFunc(clusters, func(name string) bool { return !renderer.Ready(s.Clusters[name]) }) {
			return decide.Result{}
		}
		news := changes(s, renderer, revision, clusters)
		if revision.Rendered == nil || len(news.Variants)+len(news.Failures) > 0 {
			a.add(news, renderer)
		}
	}
	return decide.Result{Events: a.finish(), Cause: p.Rendering.Asked}
}

// changes lists the clusters whose variant or failure is not the recorded one.
func changes(s *state.State, renderer *render.Renderer, revision *state.Revision, clusters []string) events.RenderedRevision {
	news := events.RenderedRevision{Index: revision.Index, Digest: revision.Digest}
	variants, failures := map[events.Digest]int{}, map[string]int{}
	for _, name := range clusters {
		variant, err := renderer.Variant(s.Clusters[name])
		switch {
		case err == nil && revision.Rendered[name] != variant.ID:
			group := groupOf(&news.Variants, variants, variant.ID)
			group.Variant, group.Clusters = *variant, append(group.Clusters, name)
		case err != nil && revision.Failures[name] != err.Error():
			group := groupOf(&news.Failures, failures, err.Error())
			group.Message, group.Clusters = err.Error(), append(group.Clusters, name)
		}
	}
	return news
}

// groupOf returns the element of list that index records for key, adding one if need be.
func groupOf[K comparable, T any](list *[]T, index map[K]int, key K) *T {
	i, found := index[key]
	if !found {
		i = len(*list)
		index[key], *list = i, append(*list, *new(T))
	}
	return &(*list)[i]
}
