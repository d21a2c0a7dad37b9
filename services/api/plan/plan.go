// Package plan says what a batch of writes would do to the fleet, by running the
// real deciders on a copy of the state. It compares what has been released to each
// cluster with where its placements are headed, so a plan also shows what an
// earlier write has yet to ship.
package plan

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/sim"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	selectorfacts "github.com/pennant-fleet/pennant/services/selector/facts"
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
	// HubOnly asks no member for a dry run.
	HubOnly bool `json:"hubOnly,omitempty"`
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
	// Variants lists each change once, with all its clusters. A cluster can be in several.
	Variants []Variant `json:"variants,omitempty"`
	// Shares lists the workloads whose divided replicas would change on some cluster.
	Shares []ShareChange `json:"shares,omitempty"`
	// Deletions is complete, however long.
	Deletions []Deletion `json:"deletions,omitempty"`
	// Overwrites are what a change of the apply strategy would do.
	Overwrites []Overwrite `json:"overwrites,omitempty"`
	Trials     []*Trial    `json:"trials,omitempty"`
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
	Key   events.Key `json:"key"`
	Added bool       `json:"added,omitempty"`
	Diff  string     `json:"diff"`
}

// Overwrite is an object that differs on some clusters, where it was left alone so far.
type Overwrite struct {
	Key      events.Key `json:"key"`
	Clusters []string   `json:"clusters"`
	// Missing is set if the object is not there, and would be created.
	Missing bool `json:"missing,omitempty"`
	// Fields is empty if the user may not read the placement's snapshots.
	Fields []events.FieldDiff `json:"fields,omitempty"`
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
	// Concerned lists the placements to compare even if the events do not touch them.
	Concerned []events.PlacementID
	// Try has a member make a dry run. If it is nil, none is asked.
	Try func(cluster string, trial wire.Trial) (wire.Tried, error)
	// Settle, if set, takes the place of the simulation's own, so that bundles can be fetched and rendered.
	Settle func(*sim.Sim) error
}

// Run fills in what the staged events would do after before, which it does not
// change and which nothing else may change meanwhile.
func (pl Planner) Run(plan *Plan, before *state.State, staged []*events.Event, now time.Time) error {
	plan.Basis = before.Cursor.Seq
	after, touched, err := pl.simulate(before, staged, now)
	if err != nil || len(plan.Errors) > 0 {
		return err
	}
	c := &comparison{before: before, after: after, diffs: map[[2]events.Digest]string{}}
	var jobs []trialJob
	for _, id := range sortedUnion(state.SortedKeys(touched), pl.Concerned) {
		access := pl.Access(id)
		switch change, moves, changed := c.placement(id, access == SeeContents); {
		case !changed:
		case access == NoAccess:
			plan.Hidden++
		default:
			if pl.Try != nil {
				jobs = append(jobs, c.addTrials(&change, moves, access)...)
			}
			plan.Placements = append(plan.Placements, change)
		}
	}
	pl.runTrials(jobs)
	return nil
}

// simulate returns the state in which the deciders have answered the staged events,
// and the placements that changed on the way.
func (pl Planner) simulate(before *state.State, staged []*events.Event, now time.Time) (*state.State, map[events.PlacementID]bool, error) {
	after := before.Clone()
	hub := sim.New(after, now, pl.Deciders...)
	// The deciders would wait for commands that are still writing.
	for _, id := range state.SortedKeys(*selectorfacts.Of(after)) {
		if err := hub.Append("api", &events.Event{Data: &events.SessionEnded{SessionRef: events.SessionRef{Session: id}}}); err != nil {
			return nil, nil, err
		}
	}
	if err := hub.Settle(); err != nil || len(staged) == 0 {
		return after, nil, err
	}
	touched := map[events.PlacementID]bool{}
	hub.OnCommit = func(change *state.Change) {
		for id := range change.Placements {
			touched[id] = true
		}
		// A new label can leave a cluster unfit for a placement that stays on it.
		for name := range change.Clusters {
			for _, id := range after.PlacementsOn(name) {
				touched[id] = true
			}
		}
	}
	if err := hub.Append("api", staged...); err != nil {
		return nil, nil, err
	}
	if pl.Settle == nil {
		pl.Settle = (*sim.Sim).Settle
	}
	return after, touched, pl.Settle(hub)
}

// Writes reports whether the request would change any object on the hub.
func (p *Plan) Writes() bool {
	return slices.ContainsFunc(p.Results, func(r events.Result) bool { return r.Action != events.Unchanged && r.Action != events.Absent })
}

// Changes reports whether the hub or any cluster differs from the request.
func (p *Plan) Changes() bool { return p.Writes() || len(p.Placements)+p.Hidden > 0 }

func (p *Placement) changesClusters() bool {
	return len(p.Gained)+len(p.Lost)+len(p.Variants)+len(p.Shares)+len(p.Deletions)+len(p.Overwrites) > 0
}
