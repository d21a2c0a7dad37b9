// Package selector decides what each placement places. It answers every change
// to a selected object with a revision, or with word that nothing changed.
package selector

import (
	"errors"
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/selector/sessions"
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

func cut(s *state.State, key string, now time.Time) decide.Result {
	p := s.Placements[events.PlacementID(key)]
	if p == nil || !p.Selection.Pending() {
		return decide.Result{}
	}
	if until, held := sessions.HeldUntil(s, p.ID, now); held {
		return decide.Result{Wake: until}
	}
	answer := &events.RevisionCut{PlacementRef: p.Ref()}
	sel, err := selection(s, p)
	if errors.Is(err, errBundlePending) {
		return decide.Result{}
	}
	answer.Dependencies = sel.dependencies
	if err != nil {
		answer.Invalid = err.Error()
	} else {
		answer.Bundles, answer.IfNeeded, answer.Unmatched = sel.bundles, sel.ifNeeded, sel.unmatched
		answer.Digest = answer.Sum(sel.objects)
		var before []events.ManifestRef
		if newest := p.Newest(); newest != nil {
			before = newest.Objects
		}
		answer.Set, answer.Removed = state.Delta(before, sel.objects)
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
