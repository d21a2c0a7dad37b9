// Package rollout decides when a placement reaches each cluster and when it
// leaves: by a rolling update within a budget, or by staged runs through gates.
package rollout

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

const name = "rollout"

// Decider is the rollout service. Its keys are placement ids, so the runs of
// one placement never conflict.
var Decider = decide.Decider{
	Name: name, All: all, Keys: keys,
	Decide: func(s *state.State, key string, now time.Time) decide.Result {
		return newRound(s, events.PlacementID(key), now).result()
	},
}

func all(s *state.State) []string {
	ids := decide.AllPlacements(s)
	for id := range facts.Of(s).RunsOf {
		ids = append(ids, string(id))
	}
	for id := range s.Leftovers {
		ids = append(ids, string(id))
	}
	return ids
}

func keys(s *state.State, change *state.Change) (ids []string) {
	if window.Changed(change) || slices.ContainsFunc(change.Events, concernsAll) {
		return all(s)
	}
	for id, aspect := range change.Placements {
		// A change that only asks the selector or the override service gives no work yet.
		// Their answer follows, and does.
		if aspect.Has(^(state.SelectionAsked | state.RenderAsked)) {
			ids = appendIDs(ids, facts.Of(s).Dependents[id])
			if aspect != state.ProgressChanged || awaitsReports(s, s.Placements[id]) {
				ids = append(ids, string(id))
			}
		}
	}
	for cluster, aspect := range change.Clusters {
		if aspect.Has(state.SpecChanged | state.LivenessChanged) {
			ids = appendIDs(ids, s.PlacementsOn(cluster))
		}
	}
	for _, e := range change.Events {
		if e.Source == name && slices.Contains(change.Dropped, e.Seq) {
			ids = append(ids, e.Subject)
		}
	}
	if slices.ContainsFunc(change.Objects, isStrategy) {
		for _, run := range facts.Of(s).Runs {
			if run.Strategy == nil {
				ids = append(ids, string(run.Placement))
			}
		}
	}
	return ids
}

// awaitsReports says whether a report may call for a decision. Once a rolling update
// has gone out everywhere and nothing could take it back, only the last report does.
func awaitsReports(s *state.State, p *state.Placement) bool {
	// Shares change without a new variant, also after the policy has stopped dividing.
	if p == nil || p.External() || p.Dividing.Seq > 0 || p.Spec.Strategy.AutoRollback != nil {
		return true
	}
	r := facts.Of(s).For(p.ID)
	return r.Rollback != nil || p.Behind() || r.MayLapse() || r.Completed(s, p) != nil
}

// concernsAll is true of the end of an outage, and of a new feature level.
func concernsAll(e *events.Event) bool {
	switch e.Data.(type) {
	case *events.ListeningResumed, *events.LevelRaised:
		return true
	}
	return false
}

func isStrategy(o state.ObjectChange) bool {
	return facts.IsStaged(o.Key, placement.KindStagedStrategy)
}

func appendIDs(keys []string, ids []events.PlacementID) []string {
	for _, id := range ids {
		keys = append(keys, string(id))
	}
	return keys
}
