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
		news, partial := changes(s, renderer, revision, clusters)
		if partial {
			a = newAnswer(s, p)
			a.open.Partial = true
			a.add(news, renderer)
			break
		}
		if revision.Rendered == nil || len(news.Variants)+len(news.Failures) > 0 {
			a.add(news, renderer)
		}
	}
	return decide.Result{Events: a.finish(), Cause: p.Rendering.Asked}
}

// changes lists the clusters whose variant or failure is not the recorded one. If that is
// too much work for one decision, it lists some new variants, with no clusters, and is partial.
func changes(s *state.State, renderer *render.Renderer, revision *state.Revision, clusters []string) (news events.RenderedRevision, partial bool) {
	var made []events.RenderedVariant
	news = events.RenderedRevision{Index: revision.Index, Digest: revision.Digest}
	variants, failures := map[events.Digest]int{}, map[string]int{}
	for _, name := range clusters {
		if len(made) > 0 && renderer.Spent() {
			return events.RenderedRevision{Index: revision.Index, Digest: revision.Digest, Variants: made}, true
		}
		variant, err := renderer.Variant(s.Clusters[name])
		switch {
		case err == nil && revision.Rendered[name] != variant.ID:
			group := groupOf(&news.Variants, variants, variant.ID)
			if group.Clusters == nil {
				recorded, isNew := renderer.Recorded(variant)
				recorded.Clusters = []string{}
				if isNew {
					made = append(made, recorded)
				}
				*group = recorded
			}
			group.Clusters = append(group.Clusters, name)
		case err != nil && revision.Failures[name] != err.Error():
			group := groupOf(&news.Failures, failures, err.Error())
			group.Message, group.Clusters = err.Error(), append(group.Clusters, name)
		}
	}
	return news, false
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
