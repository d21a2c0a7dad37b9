package events

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

func init() {
	register[RunCreated]()
	register[RunInitialized]()
	register[RunAssigned]()
	register[RunBegun]()
	register[RunAdvanced]()
	register[RunStuck]()
	register[RunEnded]()
	register[RunsRemoved]()
	register[StageApproved]()
	register[StageWaived]()
}

// RunRef names one incarnation of a staged run.
type RunRef struct {
	Placement PlacementID `json:"placement"`
	Run       Key         `json:"run"`
	UID       string      `json:"uid"`
}

// Scope implements Logged for the events about a run.
func (r RunRef) Scope() Scope {
	return Scope{Objects: []Key{r.Run}, Placements: []PlacementID{r.Placement}}
}

func (r RunRef) says(format string, args ...any) string {
	return fmt.Sprintf("%s: run %s", r.Placement, r.Run.Name()) + fmt.Sprintf(format, args...)
}

// RunCreated makes a run in the state Run, for autoRun or for an undo.
type RunCreated struct {
	PlacementRef
	Run      Key    `json:"run"`
	Strategy string `json:"strategy"`
	// Revision is absent for the newest.
	Revision *int `json:"revision,omitempty"`
}

// EventType implements Data.
func (*RunCreated) EventType() string { return "dev.pennant.run.created.v1" }

// Scope implements Logged.
func (d *RunCreated) Scope() Scope { return RunRef{Placement: d.Placement, Run: d.Run}.Scope() }

// Summary implements Logged.
func (d *RunCreated) Summary() string {
	return RunRef{Placement: d.Placement, Run: d.Run}.says(" created")
}

// RunInitialized fixes a run's revision and its strategy, soak times included.
type RunInitialized struct {
	RunRef
	PlacementUID string `json:"placementUID"`
	Revision     int    `json:"revision"`
	// Digest is the revision's, since an unused index can be cut again.
	Digest   Digest                       `json:"digest"`
	Strategy placement.StagedStrategySpec `json:"strategy"`
}

// EventType implements Data.
func (*RunInitialized) EventType() string { return "dev.pennant.run.initialized.v1" }

// Summary implements Logged.
func (d *RunInitialized) Summary() string {
	return d.says(" takes revision %d through %s", d.Revision, prose.Count(len(d.Strategy.Stages), "stage"))
}

// NoStage stands for the stage of a cluster that none selects.
const NoStage = -1

// RunAssigned puts clusters in a run's stages, at first and as the fleet changes.
type RunAssigned struct {
	RunRef
	Groups  []RunGroup `json:"groups,omitempty"`
	Dropped []string   `json:"dropped,omitempty"`
}

// RunGroup lists clusters of one stage that get one variant. It has none while
// their overrides fail.
type RunGroup struct {
	Stage    int      `json:"stage"`
	Name     string   `json:"name,omitempty"`
	Variant  Digest   `json:"variant,omitempty"`
	Clusters []string `json:"clusters"`
}

// EventType implements Data.
func (*RunAssigned) EventType() string { return "dev.pennant.run.assigned.v1" }

// Scope implements Logged.
func (d *RunAssigned) Scope() Scope {
	scope := d.RunRef.Scope()
	for _, group := range d.Groups {
		scope.Clusters = append(scope.Clusters, group.Clusters...)
	}
	scope.Clusters = append(scope.Clusters, d.Dropped...)
	return scope
}

// Summary implements Logged.
func (d *RunAssigned) Summary() string {
	var stages, parts []string
	sizes := map[string]int{}
	for _, group := range d.Groups {
		name := group.Name
		if group.Stage == NoStage {
			name = "no stage"
		}
		sizes[name] += len(group.Clusters)
		if !slices.Contains(stages, name) {
			stages = append(stages, name)
		}
	}
	for _, name := range stages {
		parts = append(parts, prose.Count(sizes[name], "cluster")+" put in "+name)
	}
	if len(d.Dropped) > 0 {
		parts = append(parts, prose.Count(len(d.Dropped), "cluster")+" dropped")
	}
	if len(parts) == 0 {
		return d.says(" has no cluster yet")
	}
	return d.says(": %s", strings.Join(parts, ", "))
}

// RunBegun makes a run the one that moves its placement.
type RunBegun struct{ RunRef }

// EventType implements Data.
func (*RunBegun) EventType() string { return "dev.pennant.run.begun.v1" }

// Summary implements Logged.
func (d *RunBegun) Summary() string { return d.says(" begun") }

// RunAdvanced records steps of a run's stages. The stage after the strategy's
// last is the deletion stage.
type RunAdvanced struct {
	RunRef
	Transitions []StageTransition `json:"transitions"`
}

// EventType implements Data.
func (*RunAdvanced) EventType() string { return "dev.pennant.run.advanced.v1" }

// Summary implements Logged.
func (d *RunAdvanced) Summary() string {
	steps := make([]string, len(d.Transitions))
	for i, t := range d.Transitions {
		steps[i] = t.String()
	}
	return d.says(": %s", strings.Join(steps, ", "))
}

// RunStuck lists the clusters that have held a run up for minutes. With none,
// the run moves again.
type RunStuck struct {
	RunRef
	Clusters []string `json:"clusters,omitempty"`
}

// EventType implements Data.
func (*RunStuck) EventType() string { return "dev.pennant.run.stuck.v1" }

// Summary implements Logged.
func (d *RunStuck) Summary() string {
	if len(d.Clusters) == 0 {
		return d.says(" is no longer stuck")
	}
	return d.says(" is stuck on %s", prose.Count(len(d.Clusters), "cluster"))
}

// RunResult is how a run ended.
type RunResult string

// The results.
const (
	RunSucceeded  RunResult = "Succeeded"
	RunFailed     RunResult = "Failed"
	RunSuperseded RunResult = "Superseded"
	RunRolledBack RunResult = "RolledBack"
)

// RunEnded ends a run. One that succeeded still serves clusters that come later.
type RunEnded struct {
	RunRef
	Result  RunResult `json:"result"`
	Message string    `json:"message,omitempty"`
}

// EventType implements Data.
func (*RunEnded) EventType() string { return "dev.pennant.run.ended.v1" }

// Summary implements Logged.
func (d *RunEnded) Summary() string {
	return withReason(d.says(" %s", strings.ToLower(string(d.Result))), d.Message)
}

// RunsRemoved deletes ended runs that the hub itself made.
type RunsRemoved struct {
	Placement PlacementID `json:"placement"`
	Runs      []Key       `json:"runs"`
}

// EventType implements Data.
func (*RunsRemoved) EventType() string { return "dev.pennant.runs.removed.v1" }

// Scope implements Logged.
func (d *RunsRemoved) Scope() Scope {
	return Scope{Objects: d.Runs, Placements: []PlacementID{d.Placement}}
}

// Summary implements Logged.
func (d *RunsRemoved) Summary() string {
	return fmt.Sprintf("%s: %s removed", d.Placement, prose.Count(len(d.Runs), "old run"))
}

// StageApproved records that the event's author approved a request.
type StageApproved struct {
	RunRef
	Request Key `json:"request"`
}

// EventType implements Data.
func (*StageApproved) EventType() string { return "dev.pennant.stage.approved.v1" }

// Summary implements Logged.
func (d *StageApproved) Summary() string { return d.says(": %s approved", d.Request.Name()) }

// StageWaived records that the event's author completed a stage by hand,
// without its remaining clusters and gates.
type StageWaived struct {
	RunRef
	Stage  int    `json:"stage"`
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// EventType implements Data.
func (*StageWaived) EventType() string { return "dev.pennant.stage.waived.v1" }

// Summary implements Logged.
func (d *StageWaived) Summary() string { return d.says(": %s completed by hand: %s", d.Name, d.Reason) }
