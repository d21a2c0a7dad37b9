package stage

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// engine works on a copy of the progress, so that one decision can take several steps.
type engine struct {
	Input
	out Output
	// at is the stage being looked at.
	at int
}

// Advance decides what happens next. It does not change its input.
func Advance(in Input) Output {
	switch {
	case in.Newer && in.Policy.Supersede:
		return Output{End: Superseded}
	case in.Edited && in.Policy.EditCancels:
		return Output{End: Cancelled}
	}
	e := &engine{Input: in}
	e.Progress = slices.Clone(in.Progress)
	for e.at = range e.Stages {
		if e.record().Completed.IsZero() && !e.advance() {
			return e.out
		}
		if !in.Progress.At(e.at).Completed.IsZero() && e.Policy.CatchUp {
			e.catchUp()
		}
	}
	e.out.End = Finished
	return e.out
}

func (e *engine) stage() *Stage  { return &e.Stages[e.at] }
func (e *engine) record() Record { return e.Progress.At(e.at) }

func (e *engine) take(step events.StageStep) {
	t := events.StageTransition{Stage: e.at, Name: e.stage().Name, Step: step}
	e.Progress.Apply(e.Now, t)
	if step == events.StageSoaking {
		t.Until = e.record().SoakEnd(e.stage().Soak)
		if unbroken := e.unbrokenUntil(); unbroken.After(t.Until) {
			t.Until = unbroken
		}
	}
	e.out.Transitions = append(e.out.Transitions, t)
}

// wait records the stage's obstacle. It returns false, as a step that cannot be taken does.
func (e *engine) wait(o Obstacle) bool {
	e.out.Obstacle = Obstacle{Why: "stage " + e.stage().Name + " " + o.Why, Until: o.Until}
	e.wakeBy(o.Until)
	return false
}

func (e *engine) wakeBy(t time.Time) {
	if t.After(e.Now) && (e.out.Wake.IsZero() || t.Before(e.out.Wake)) {
		e.out.Wake = t
	}
}

var paused = Obstacle{Why: "is paused"}

// advance takes the stage as far as it goes, and reports whether it completed.
func (e *engine) advance() bool {
	if e.record().Started.IsZero() {
		switch hold := cmp.Or(e.stage().Hold, e.behind()); {
		case e.Paused:
			return e.wait(paused)
		case hold != "":
			return e.wait(Obstacle{Why: "cannot start: " + hold})
		case len(e.stage().Members) == 0 && e.Policy.SkipEmpty && !e.stage().Required:
			e.take(events.StageSkipped)
			return true
		case !e.approvedToStart():
			return false
		}
		e.take(events.StageStarted)
	}
	unfinished := e.update()
	if e.record().Updated.IsZero() {
		switch force := e.record().Started.Add(e.Policy.ForceAfter); {
		case unfinished.Why == "":
			e.take(events.StageUpdated)
		case e.Policy.ForceAfter == 0 || e.Paused:
			return e.wait(unfinished)
		case e.Now.Before(force):
			e.wakeBy(force)
			return e.wait(unfinished)
		default:
			e.take(events.StageForced)
		}
	}
	return e.gates(unfinished)
}

func (e *engine) behind() string {
	for _, older := range e.Older {
		if !e.Policy.Supersede && older.At(e.at).Completed.IsZero() {
			return "an earlier version has not completed it"
		}
	}
	return ""
}

func (e *engine) approvedToStart() bool {
	if !e.stage().ApproveBefore || e.record().Before.Given() {
		return true
	}
	if e.record().Asked.IsZero() {
		e.take(events.StageAsked)
	}
	return e.wait(Obstacle{Why: "waits for approval to start"})
}

// catchUp serves a completed stage. One that was skipped while it was empty
// still owes its approval to the first cluster that comes.
func (e *engine) catchUp() {
	behind := slices.ContainsFunc(e.stage().Members, func(m Member) bool { return m.State != Done && !m.Offline })
	if behind && e.approvedToStart() {
		if unfinished := e.update(); unfinished.Why != "" {
			e.wait(unfinished)
		}
	}
}

// update starts the members whose turn it is, and says why the stage is not done.
func (e *engine) update() Obstacle {
	t := count(e.stage().Members, e.Policy.SkipOffline)
	for _, m := range e.stage().Members {
		e.wakeBy(m.Until)
	}
	room := len(t.ready)
	if limit := e.stage().Concurrency; limit > 0 {
		room = min(room, max(0, limit-len(t.busy)-len(t.failed)))
	}
	if !e.Paused {
		for _, m := range t.ready[:room] {
			e.out.Start, t.busy = append(e.out.Start, m.Name), append(t.busy, m)
		}
	}
	switch {
	case len(t.failed) > 0:
		return Obstacle{Why: "is stuck on " + describe(t.failed)}
	case len(t.busy) > 0:
		return Obstacle{Why: "is updating " + describe(t.busy), Until: t.busy[0].Until}
	case len(t.ready) > 0:
		return paused
	case len(t.blocked) > 0:
		return Obstacle{Why: "waits for " + describe(t.blocked), Until: t.blocked[0].Until}
	case len(t.offline) > 0 && !e.Policy.SkipOffline:
		return Obstacle{Why: "waits for offline " + describe(t.offline)}
	case len(t.offline) > 0 && t.done == 0:
		return Obstacle{Why: "has no cluster that could be verified; offline: " + describe(t.offline)}
	case t.done == 0 && e.Policy.SkipEmpty && (len(e.stage().Members) > 0 || !e.stage().Required):
		return Obstacle{Why: "has no cluster left that could be verified"}
	}
	return Obstacle{}
}

// tally sorts a stage's members by what they mean for it.
type tally struct {
	ready, blocked, busy, failed, offline []*Member
	done                                  int
}

func count(members []Member, skipOffline bool) (t tally) {
	for i := range members {
		switch m := &members[i]; {
		case m.Offline && (skipOffline || m.State == Waiting):
			t.offline = append(t.offline, m)
		case m.State == Done:
			t.done++
		case m.State == Busy:
			t.busy = append(t.busy, m)
		case m.State == Failed:
			t.failed = append(t.failed, m)
		case m.Why != "":
			t.blocked = append(t.blocked, m)
		default:
			t.ready = append(t.ready, m)
		}
	}
	return t
}

// describe names the first member, counts the others, and gives the first one's reason.
func describe(members []*Member) string {
	text := members[0].Name
	if len(members) > 1 {
		text += fmt.Sprintf(" and %d more", len(members)-1)
	}
	if members[0].Why != "" {
		text += ": " + members[0].Why
	}
	return text
}
