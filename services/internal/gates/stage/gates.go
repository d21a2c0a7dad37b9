package stage

import (
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/gates/stopwatch"
)

// gates runs the soak, the approval and the metrics side by side, and completes
// the stage when all have passed. unfinished is what its members still owe.
func (e *engine) gates(unfinished Obstacle) bool {
	if e.record().Forced {
		unfinished = Obstacle{}
	}
	unwell := unfinished
	if unwell.Why == "" {
		unwell = e.metrics(time.Time{})
	}
	soakEnd, soaked := e.soak(unwell.Why == "" || !e.Policy.SoakNeedsHealth)
	switch {
	case !soaked && soakEnd.IsZero():
		left := max(e.stage().Soak-e.record().Banked, e.unbrokenUntil().Sub(e.Now))
		return e.wait(Obstacle{Why: fmt.Sprintf("has %s left to soak, but %s", left.Round(time.Second), unwell.Why), Until: unwell.Until})
	case !soaked:
		return e.wait(Obstacle{Why: "is soaking", Until: soakEnd})
	case unwell.Why != "":
		return e.wait(unwell)
	case e.stage().ApproveAfter && !e.record().After.Given():
		return e.wait(Obstacle{Why: "waits for approval to finish"})
	case e.Paused:
		return e.wait(paused)
	}
	// Only changes of a verdict are recorded, so a pass may date from before an
	// outage of the hub. After any wait, the metrics are read once more.
	if len(e.stage().Metrics) > 0 && (e.stage().Soak > 0 || e.stage().ApproveAfter) && e.record().Checking.IsZero() {
		e.take(events.StageChecking)
	}
	if stale := e.metrics(e.record().Checking); stale.Why != "" {
		return e.wait(stale)
	}
	e.take(events.StageCompleted)
	return true
}

// soak runs the clock while counting holds. end is zero while the clock is stopped.
func (e *engine) soak(counting bool) (end time.Time, soaked bool) {
	length := e.stage().Soak
	if length == 0 || !e.record().Soaked.IsZero() {
		return time.Time{}, true
	}
	if counting && e.record().Soaking.IsZero() {
		e.take(events.StageSoaking)
	}
	if e.record().Soaking.IsZero() {
		return time.Time{}, false
	}
	// The hub cannot vouch for health over an outage of its own.
	if watch := e.watch(); e.Policy.SoakNeedsHealth && watch.Resume(e.Now).Since.After(watch.Since) {
		e.take(events.StageSoaking)
	}
	if !counting {
		e.take(events.StageSuspended)
		return time.Time{}, false
	}
	end = e.soakEnd()
	if !e.Now.Before(end) {
		e.take(events.StageSoaked)
		return end, true
	}
	if e.Policy.SoakNeedsHealth {
		// Once the count is full, the soak only waits out a member's unbroken spell.
		if !e.Now.Before(e.watch().LapEnd()) && e.record().Banked < length {
			e.take(events.StageCounted)
		}
		e.wakeBy(e.watch().LapEnd())
	}
	return end, false
}

// soakEnd returns when the soak ends if nothing interrupts it.
func (e *engine) soakEnd() time.Time {
	end := e.watch().End()
	if unbroken := e.unbrokenUntil(); unbroken.After(end) {
		return unbroken
	}
	return end
}

// unbrokenUntil returns when every member will have been available for a whole soak, at the earliest.
func (e *engine) unbrokenUntil() time.Time {
	var since time.Time
	for _, m := range e.stage().Members {
		switch {
		case m.Offline || !e.Policy.SoakNeedsHealth:
		case m.State != Done:
			since = e.Now
		case m.Since.After(since):
			since = m.Since
		}
	}
	return since.Add(e.stage().Soak)
}

func (e *engine) watch() stopwatch.Watch {
	return stopwatch.Watch{Length: e.stage().Soak, Counted: e.record().Banked, Since: e.record().Soaking, Listening: e.Listening}
}

// metrics names the first gate without a pass that was read at or after a time.
func (e *engine) metrics(since time.Time) Obstacle {
	for _, gate := range e.stage().Metrics {
		switch reading := e.record().Metrics[gate.Name]; {
		case reading.Verdict == "" || reading.Time.Before(since):
			return Obstacle{Why: "waits for a reading of metric " + gate.Name}
		case reading.Verdict != events.MetricPassed:
			return Obstacle{Why: "waits for metric " + gate.Name + ": " + reading.Message}
		}
	}
	return Obstacle{}
}
