// Package stage moves a change through ordered stages of clusters, past
// approvals, soaks and metric gates. Staged runs and cluster upgrades share it,
// and differ by a Policy.
//
// It is pure. The caller describes the stages as they stand and calls Advance,
// records the transitions in an event, and folds them with Progress.Apply.
package stage

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
)

// Policy holds the choices in which the engine's users differ.
type Policy struct {
	// CatchUp starts the members of a completed stage that are not done.
	CatchUp bool
	// ForceAfter, unless 0, begins a stage's gates that long after its start,
	// done or not, but never during a pause. Stragglers still start until the stage completes.
	ForceAfter time.Duration
	// SoakNeedsHealth counts only the time for which every member is done,
	// every metric passes and the hub is there to see it. It also starts the
	// soak anew for a member that has been unavailable.
	SoakNeedsHealth bool
	// SkipEmpty passes a stage without members, and its gates with it.
	SkipEmpty bool
	// SkipOffline lets a stage pass without its offline members, if another was verified.
	SkipOffline bool
	// Supersede ends a change when a newer one begins. Without it the newer one
	// follows behind, and enters no stage that an older one has not completed.
	Supersede bool
	// EditCancels ends a change whose stages are edited. Without it the caller
	// goes on with the stages as they were.
	EditCancels bool
}

// MemberState is how far a member has come with the change.
type MemberState string

// The standings. Busy and Failed take up a place in the stage's concurrency, so
// a failure that is to be retried is given as Waiting.
const (
	Waiting MemberState = "Waiting"
	Busy    MemberState = "Busy"
	Failed  MemberState = "Failed"
	Done    MemberState = "Done"
)

// Member is a cluster in a stage.
type Member struct {
	Name  string
	State MemberState
	// Offline members are never started.
	Offline bool
	// Why, for a Waiting member, keeps it from starting: a window, say. For the
	// others it explains the standing. Until is when that ends, if it is known.
	Why   string
	Until time.Time
	// Since is when a member that is done last became available.
	Since time.Time
}

// Stage is one stage as it stands now.
type Stage struct {
	Name string
	// Members are in the order in which they start.
	Members []Member
	// Concurrency bounds the members that are under way; 0 is no bound.
	Concurrency int
	// Hold, unless empty, says why the stage may not start yet.
	Hold string

	// Required keeps a stage, and so its approvals, from being skipped for lack of members.
	Required bool

	ApproveBefore, ApproveAfter bool
	Soak                        time.Duration
	Metrics                     []pennant.MetricGate
}

// Input is all that one decision rests on.
type Input struct {
	Policy   Policy
	Stages   []Stage
	Progress Progress
	Now      time.Time
	// Listening is when the hub last came back from an outage, if it is known.
	Listening time.Time
	// Paused starts no member and no stage, and completes none. Soaks go on.
	Paused bool
	// Older holds the unfinished changes that began earlier in the same stages.
	Older []Progress
	// Newer says that a later change has begun, and Edited that the stages were edited.
	Newer, Edited bool
}

// End is how a change ends.
type End string

// The ends. A change that goes on has the empty one.
const (
	Finished   End = "Finished"
	Superseded End = "Superseded"
	Cancelled  End = "Cancelled"
)

// Obstacle says what a change waits for.
type Obstacle struct {
	Why string `json:"why,omitempty"`
	// Until is when the wait ends by itself, if it does.
	Until time.Time `json:"until,omitzero"`
}

func (o Obstacle) String() string {
	if o.Until.IsZero() {
		return o.Why
	}
	return o.Why + ", until " + o.Until.UTC().Format(time.RFC3339)
}

// Output is one decision.
type Output struct {
	Transitions []events.StageTransition
	// Start names the members to start now.
	Start []string
	End   End
	// Obstacle is what the first stage that is not completed waits for or, when
	// there is none, what a member that catches up does.
	Obstacle Obstacle
	// Wake is when to decide again, or zero.
	Wake time.Time
}
