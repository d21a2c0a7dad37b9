// Package selector decides what each placement places. It answers every change
// to a selected object with a revision, or with word that nothing changed.
package selector

import (
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Decider is the selector service.
var Decider = decide.Decider{
	Name: "selector",
	All:  decide.AllPlacements,
	Keys: func(_ *state.State, change *state.Change) []string {
		return decide.ChangedPlacements(change, state.SelectionAsked)
	},
	Decide: cut,
}

func cut(s *state.State, key string, _ time.Time) decide.Result {
	p := s.Placements[events.PlacementID(key)]
	if p == nil || !p.Selection.Pending() {
		return decide.Result{}
	}
	answer := &events.RevisionCut{PlacementRef: p.Ref()}
	if objects, unmatched, err := selection(s, p); err != nil {
		answer.Invalid = err.Error()
	} else {
		answer.Digest, answer.Unmatched = events.SumRefs(objects), unmatched
		var before []events.ManifestRef
		if newest := p.Newest(); newest != nil {
			before = newest.Objects
		}
		answer.Set, answer.Removed = delta(before, objects)
		if size := deltaBytes(answer); size > decide.MaxEventBytes-1<<20 {
			answer = &events.RevisionCut{PlacementRef: p.Ref(), Invalid: fmt.Sprintf(
				"the names of the objects that change take %d MiB, too much for one revision; split the placement", size>>20)}
		}
	}
	return decide.Result{Events: []events.Data{answer}, Cause: p.Selection.Asked}
}

// deltaBytes is a little more than a revision's lists take as JSON.
func deltaBytes(cut *events.RevisionCut) (size int) {
	for _, ref := range cut.Set {
		size += len(ref.Key) + len(ref.Envelope) + len(ref.Digest) + 40
	}
	for _, key := range cut.Removed {
		size += len(key) + 3
	}
	return size
}

// delta compares two lists that are sorted by key.
func delta(before, after []events.ManifestRef) (set []events.ManifestRef, removed []events.Key) {
	for len(before)+len(after) > 0 {
		switch {
		case len(after) == 0 || len(before) > 0 && before[0].Key < after[0].Key:
			removed, before = append(removed, before[0].Key), before[1:]
		case len(before) == 0 || after[0].Key < before[0].Key:
			set, after = append(set, after[0]), after[1:]
		default:
			if before[0] != after[0] {
				set = append(set, after[0])
			}
			before, after = before[1:], after[1:]
		}
	}
	return set, removed
}
