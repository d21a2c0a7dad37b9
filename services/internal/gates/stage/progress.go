package stage

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
)

// Progress holds a record for each stage that has been reached. It is part of
// the fold: its zero value is a change that has not begun, and it survives JSON.
type Progress []Record

// Record holds the times of a stage's steps. A step not taken has the zero time.
type Record struct {
	Asked   time.Time `json:",omitzero"`
	Started time.Time `json:",omitzero"`
	// Updated is when the gates began, also if they were forced to.
	Updated   time.Time `json:",omitzero"`
	Soaked    time.Time `json:",omitzero"`
	Checking  time.Time `json:",omitzero"`
	Completed time.Time `json:",omitzero"`
	Forced    bool      `json:",omitempty"`
	Skipped   bool      `json:",omitempty"`

	// Soaking is since when the soak's clock has run; Banked is what it counted before.
	Soaking time.Time     `json:",omitzero"`
	Banked  time.Duration `json:",omitempty"`

	Before  Approval           `json:",omitzero"`
	After   Approval           `json:",omitzero"`
	Metrics map[string]Reading `json:",omitempty"`
}

// Approval says who opened a gate. It cannot be withdrawn.
type Approval struct {
	By   string    `json:"by"`
	Time time.Time `json:"time"`
}

// Given reports whether the gate is open.
func (a Approval) Given() bool { return !a.Time.IsZero() }

// Reading is the last word on a metric gate.
type Reading struct {
	Verdict events.MetricVerdict
	Message string `json:",omitempty"`
	// Since is when the verdict was first given, and Time when it last was.
	Since, Time time.Time
}

// At returns a stage's record, which is empty if it has not been reached.
func (p Progress) At(stage int) Record {
	if stage < 0 || stage >= len(p) {
		return Record{}
	}
	return p[stage]
}

// Current returns the first stage that is not completed.
func (p Progress) Current() int {
	for i := range p {
		if p[i].Completed.IsZero() {
			return i
		}
	}
	return len(p)
}

// Apply folds transitions that happened at one time. To complete a stage by
// hand, skipping its rest and its gates, apply a StageCompleted.
func (p *Progress) Apply(at time.Time, transitions ...events.StageTransition) {
	for _, t := range transitions {
		for len(*p) <= t.Stage {
			*p = append(*p, Record{})
		}
		(*p)[t.Stage].apply(t.Step, at)
	}
}

func (r *Record) apply(step events.StageStep, at time.Time) {
	switch step {
	case events.StageSkipped:
		r.Skipped, r.Completed = true, at
	case events.StageAsked:
		r.Asked = at
	case events.StageStarted:
		r.Started = at
	case events.StageUpdated, events.StageForced:
		r.Updated, r.Forced = at, step == events.StageForced
	case events.StageSoaking:
		r.Soaking = at
	case events.StageSuspended:
		r.Banked, r.Soaking = r.Banked+at.Sub(r.Soaking), time.Time{}
	case events.StageCounted:
		r.Banked, r.Soaking = r.Banked+at.Sub(r.Soaking), at
	case events.StageSoaked:
		r.Soaked = at
	case events.StageChecking:
		r.Checking = at
	case events.StageCompleted:
		if r.Completed.IsZero() {
			r.Completed = at
		}
	}
}

// SoakEnd returns when a soak of some length ends, or zero if its clock is stopped.
func (r Record) SoakEnd(soak time.Duration) time.Time {
	if r.Soaking.IsZero() {
		return time.Time{}
	}
	return r.Soaking.Add(soak - r.Banked)
}

// measuring reports whether the stage is at its gates, where metrics are read.
func (r Record) measuring() bool { return !r.Updated.IsZero() && r.Completed.IsZero() }

// Measure folds a reading, and reports whether the stage still wanted it. The
// caller checks that the reading names this owner and UID.
func (p Progress) Measure(d *events.MetricMeasured, at time.Time) bool {
	record := p.At(d.Stage)
	last := record.Metrics[d.Gate]
	if !record.measuring() || at.Before(last.Time) {
		return false
	}
	reading := Reading{Verdict: d.Verdict, Message: d.Message, Since: at, Time: at}
	if last.Verdict == d.Verdict {
		reading.Since = last.Since
	}
	if record.Metrics == nil {
		p[d.Stage].Metrics = map[string]Reading{}
	}
	p[d.Stage].Metrics[d.Gate] = reading
	return true
}

// Probe is a metric gate that a stage waits on.
type Probe struct {
	Ref       events.GateRef
	Gate      pennant.MetricGate
	Placement events.PlacementID
	// Last is the verdict on record, and empty before the first.
	Last events.MetricVerdict
	// Since is when the stage began to wait, or last asked for a reading. Only a
	// query sent after it counts. Owed is set until one is recorded.
	Since time.Time
	Owed  bool
}

// Probes lists what is to be measured, given the gates of the Current stage.
func (p Progress) Probes(owner events.Key, uid string, gates []pennant.MetricGate) (probes []Probe) {
	stage := p.Current()
	record := p.At(stage)
	if !record.measuring() {
		return nil
	}
	since := record.Updated
	if !record.Checking.IsZero() {
		since = record.Checking
	}
	for _, gate := range gates {
		last := record.Metrics[gate.Name]
		probes = append(probes, Probe{
			Ref:  events.GateRef{Owner: owner, UID: uid, Stage: stage, Gate: gate.Name},
			Gate: gate, Last: last.Verdict, Since: since, Owed: last.Time.Before(since),
		})
	}
	return probes
}
