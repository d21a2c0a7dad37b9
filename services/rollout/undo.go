package rollout

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// UndoRequest asks for an earlier revision.
type UndoRequest struct {
	Ref
	// Revision is absent for the last good one or, if that is in place, the good one before it.
	Revision *int `json:"revision,omitempty"`
	// From, if set, is the revision that a report showed. The undo is refused if the rollout is at another.
	From *int `json:"from,omitempty"`
}

// Undo returns a placement's clusters to an earlier revision.
var Undo = query.NewCommand(query.Command[UndoRequest]{Name: "rollout-undo", Needs: UndoRequest.writes, Decide: control(undo)})

func undo(s *state.State, p *state.Placement, req UndoRequest, now time.Time) (events.Data, error) {
	if p.Pending() || p.Newest() == nil {
		return nil, errSettling
	}
	if req.From != nil {
		if at := Describe(s, p, now).Revision; at != *req.From {
			return nil, fmt.Errorf("nothing was undone: the rollout of %s is now at revision %d, not %d", p.ID, at, *req.From)
		}
	}
	u := newUndoing(s, p)
	if req.Revision != nil {
		return u.to(*req.Revision)
	}
	target, err := u.target()
	if err != nil {
		return nil, err
	}
	return u.to(target)
}

// undoing is where a placement that has a revision stands, as an undo sees it.
type undoing struct {
	s *state.State
	p *state.Placement
	r *facts.Rollout
	// from is the revision that is going out, or is in place. good is the last good one, or -1.
	from, good int
	// unfinished is set while the clusters are on their way from the last good revision.
	unfinished bool
}

func newUndoing(s *state.State, p *state.Placement) undoing {
	u := undoing{s: s, p: p, r: facts.Of(s).For(p.ID), from: WantedRevision(s, p).Index, good: -1}
	active := facts.Of(s).Runs[u.r.Active]
	if active != nil {
		u.from = active.Revision
	}
	if good, found := u.r.LastGood(); found {
		u.good = good
		u.unfinished = !u.r.ReturnsToGood() && (len(u.r.Updated) > 0 || active != nil || !p.External() && u.from != good)
	}
	return u
}

// target returns the revision for an undo that names none. That is never one that a user has taken back.
func (u undoing) target() (int, error) {
	goodTakenBack := slices.Contains(u.r.TakenBack, u.good)
	switch {
	case u.r.Rollback != nil && u.r.Rollback.Automatic:
		return 0, fmt.Errorf("nothing to undo: %s; to go further back, name a revision", u.r.Rollback.Describe())
	case goodTakenBack && u.r.Undone != nil:
		return 0, fmt.Errorf("nothing to undo: an undo to revision %d is under way; to go elsewhere, name a revision", u.r.Undone.To)
	case u.unfinished && !goodTakenBack:
		return u.good, nil
	}
	earlier := slices.DeleteFunc(slices.Clone(u.r.Good), func(index int) bool {
		return index >= u.good || u.p.Revision(index) == nil || slices.Contains(u.r.TakenBack, index)
	})
	if len(earlier) == 0 {
		return 0, errors.New("no earlier revision that went out in full is retained; choose one from pennant rollout history")
	}
	return slices.Max(earlier), nil
}

// to returns the event that takes the clusters to a revision, or nil if they have it or are on their way.
func (u undoing) to(revision int) (events.Data, error) {
	switch p := u.p; {
	case p.Revision(revision) == nil:
		return nil, fmt.Errorf("revision %d is not retained; see pennant rollout history", revision)
	case u.unfinished && revision == u.good:
	case revision == u.good || revision == u.from && (u.r.Rollback == nil || u.r.Rollback.To == revision):
		return nil, nil
	case p.External():
		return u.byRun(revision)
	case revision == p.Newest().Index:
		return &events.RolloutResumed{PlacementRef: p.Ref(), Retry: true}, nil
	}
	return &events.RolledBack{PlacementRef: u.p.Ref(), Edition: u.r.Edition, From: u.from, To: revision}, nil
}

// byRun takes a revision through every gate of the strategy last used.
func (u undoing) byRun(revision int) (events.Data, error) {
	if u.r.Undone != nil && u.r.Undone.To == revision && len(lookAt(u.s, u.p.ID, u.s.Time).openRuns()) > 0 {
		return nil, nil // The run of an earlier undo has yet to begin.
	}
	var strategy string
	if auto := u.p.Spec.Strategy.AutoRun; auto != nil {
		strategy = auto.StrategyName
	} else if last := facts.Of(u.s).Runs[u.r.Last]; last != nil {
		strategy = facts.RunSpec(u.s, last).StagedRolloutStrategyName
	} else {
		return nil, fmt.Errorf("no run is left whose strategy to follow; create one with resourceSnapshotIndex %d", revision)
	}
	created := NewRun(u.s, u.p, strategy)
	created.Revision = &revision
	return created, nil
}
