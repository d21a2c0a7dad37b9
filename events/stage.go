package events

import (
	"fmt"
	"time"
)

func init() { register[MetricMeasured]() }

// StageStep is something that happens to a stage of a run or an upgrade.
type StageStep string

// The steps, in the order in which a stage can take them.
const (
	// StageSkipped passes a stage that has no cluster.
	StageSkipped StageStep = "Skipped"
	// StageAsked asks for the approval that the stage needs before it starts.
	StageAsked   StageStep = "Asked"
	StageStarted StageStep = "Started"
	// StageUpdated means that the stage's clusters are done, and its gates begin.
	StageUpdated StageStep = "Updated"
	// StageForced begins the gates although some clusters are not done.
	StageForced StageStep = "Forced"
	// StageSoaking starts or resumes the soak, and StageSuspended stops its clock.
	StageSoaking   StageStep = "Soaking"
	StageSuspended StageStep = "Suspended"
	// StageCounted records the soak so far, which an outage of the hub then cannot undo.
	StageCounted StageStep = "Counted"
	StageSoaked  StageStep = "Soaked"
	// StageChecking asks for a last reading of each metric.
	StageChecking  StageStep = "Checking"
	StageCompleted StageStep = "Completed"
)

// StageTransition is one step of one stage, counted from 0.
type StageTransition struct {
	Stage int       `json:"stage"`
	Name  string    `json:"name"`
	Step  StageStep `json:"step"`
	// Until is when a soak ends, if nothing suspends it.
	Until time.Time `json:"until,omitzero"`
}

var stepWords = map[StageStep]string{
	StageSkipped: "skipped, having no clusters", StageAsked: "asks for approval", StageStarted: "started",
	StageUpdated: "updated", StageForced: "forced on", StageSuspended: "soak suspended", StageSoaked: "soaked",
	StageCounted: "still soaking", StageChecking: "checks its metrics", StageCompleted: "completed",
}

func (t StageTransition) String() string {
	if t.Step == StageSoaking {
		return fmt.Sprintf("%s soaking until %s", t.Name, t.Until.UTC().Format(time.RFC3339))
	}
	return t.Name + " " + stepWords[t.Step]
}

// MetricVerdict is what one reading says of a metric gate.
type MetricVerdict string

// The verdicts. Only MetricPassed opens a gate.
const (
	MetricPassed   MetricVerdict = "Passed"
	MetricBreached MetricVerdict = "Breached"
	// MetricUnknown stands for no data and for any error.
	MetricUnknown MetricVerdict = "Unknown"
)

// GateRef names a metric gate of one stage of a run or an upgrade.
type GateRef struct {
	Owner Key    `json:"owner"`
	UID   string `json:"uid"`
	Stage int    `json:"stage"`
	Gate  string `json:"gate"`
}

// MetricMeasured records a change in a metric gate's verdict, or the last
// reading that a stage asked for. The event's time is when the query was sent.
type MetricMeasured struct {
	GateRef
	Verdict MetricVerdict `json:"verdict"`
	Message string        `json:"message,omitempty"`
	// Placement is set for the gate of a staged run.
	Placement PlacementID `json:"placement,omitempty"`
}

// EventType implements Data.
func (*MetricMeasured) EventType() string { return "dev.pennant.metric.measured.v1" }

// Scope implements Logged.
func (d *MetricMeasured) Scope() Scope {
	scope := Scope{Objects: []Key{d.Owner}}
	if d.Placement != "" {
		scope.Placements = []PlacementID{d.Placement}
	}
	return scope
}

// Summary implements Logged.
func (d *MetricMeasured) Summary() string {
	return fmt.Sprintf("%s: metric %s %s: %s", d.Owner.Name(), d.Gate, d.Verdict, d.Message)
}
