// Package plan says what a batch of writes would do to the fleet, by running the
// real deciders on a copy of the state. It compares where placements are headed
// before and after, so a rollout that is under way is not part of a plan.
package plan

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/sim"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

// Make asks a hub for a plan. It needs no permission of its own: the hub checks
// each object as it would for the write, and hides what the user may not read.
var Make = rpc.Endpoint[Request, *Plan]{
	Path: "/pennant/plan", MaxBytes: bus.MaxPayload,
	Needs: func(Request) []query.Permission { return nil },
}

// Request holds the objects to apply or, with Delete, to delete.
type Request struct {
	events.Apply
	Delete bool `json:"delete,omitempty"`
}

// Plan is what a request would do.
type Plan struct {
	// Answer is the hub's answer to a dry run. If it has errors, the rest is empty.
	events.Answer
	// Basis is the sequence of the state that was planned on.
	Basis      uint64      `json:"basis,omitempty"`
	Placements []Placement `json:"placements,omitempty"`
	// Hidden counts further placements that would change and that the user may not read.
	Hidden int `json:"hidden,omitempty"`
}

// Placement is what would happen to one placement.
type Placement struct {
	ID events.PlacementID `json:"id"`
	// Action is what happens to the placement's own object.
	Action events.Action `json:"action"`
	Gained []string      `json:"gained,omitempty"`
	Lost   []string      `json:"lost,omitempty"`
	// Variants has an entry for each group of clusters that would see the same change.
	Variants []Variant `json:"variants,omitempty"`
	// Deletions is complete, however long.
	Deletions []Deletion `json:"deletions,omitempty"`
	// Failures are the clusters for which an override would fail. They keep what they have.
	Failures []events.RenderFailure `json:"failures,omitempty"`
	// Notes say what would hold the change back, or is probably a mistake.
	Notes []string `json:"notes,omitempty"`
}

// Variant is one change to what some clusters get.
type Variant struct {
	Clusters []string `json:"clusters"`
	// Objects is empty if the user may not read the placement's snapshots, or the plan grew too large.
	Objects []ObjectDiff `json:"objects,omitempty"`
	// Changed counts the objects that would be added or changed, listed or not.
	Changed int `json:"changed"`
}

// ObjectDiff is a unified diff of one object's YAML, with secret values masked.
type ObjectDiff struct {
	Key  events.Key `json:"key"`
	Diff string     `json:"diff"`
}

// Deletion lists objects that would leave some clusters.
type Deletion struct {
	Objects  []events.Key `json:"objects"`
	Clusters []string     `json:"clusters"`
	// Abandoned is set if the objects would stay, no longer managed.
	Abandoned bool `json:"abandoned,omitempty"`
}

// Access is how much of a placement a user may see.
type Access int

// The levels of access.
const (
	NoAccess Access = iota
	// SeeOutline allows all but the diffs.
	SeeOutline
	SeeContents
)

// Planner makes plans.
type Planner struct {
	Deciders []decide.Decider
	Access   func(events.PlacementID) Access
	// Settle, if set, takes the place of the simulation's own, so that bundles can be fetched and rendered.
	Settle func(*sim.Sim) error
}

// Run fills in what the staged events would do after before, which it does not
// change and which nothing else may change meanwhile.
func (pl Planner) Run(plan *Plan, before *state.State, staged []*events.Event, now time.Time) error {
	plan.Basis = before.Cursor.Seq
	if len(staged) == 0 {
		return nil
	}
	after, err := before.Clone()
	if err != nil {
		return err
	}
	touched := map[events.PlacementID]bool{}
	hub := sim.New(after, now, pl.Deciders...)
	hub.OnCommit = func(change *state.Change) {
		for id := range change.Placements {
			touched[id] = true
		}
	}
	if err := hub.Append("api", staged...); err != nil {
		return err
	}
	if pl.Settle == nil {
		pl.Settle = (*sim.Sim).Settle
	}
	if err := pl.Settle(hub); err != nil || len(plan.Errors) > 0 {
		return err
	}
	c := &comparison{before: before, after: after, diffs: map[[2]events.Digest]string{}}
	for _, id := range state.SortedKeys(touched) {
		access := pl.Access(id)
		if change, changed := c.placement(id, access == SeeContents); changed && access == NoAccess {
			plan.Hidden++
		} else if changed {
			plan.Placements = append(plan.Placements, change)
		}
	}
	return nil
}

// Changes reports whether the request would change anything.
func (p *Plan) Changes() bool {
	for _, result := range p.Results {
		if result.Action != events.Unchanged && result.Action != events.Absent {
			return true
		}
	}
	return false
}

func abandons(p *state.Placement) bool {
	strategy := p.Spec.Strategy.DeleteStrategy
	return strategy != nil && strategy.PropagationPolicy == placement.Abandon
}
