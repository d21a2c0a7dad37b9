// Package stopwatch times a wait that must not count an outage of the hub, such
// as a soak or the silence before a failover.
//
// A hub that dies cannot say when, so a decider records what it has counted
// after each lap. An outage then costs the lap in which it began: it neither
// resets the wait nor shortens it.
package stopwatch

import "time"

// ReconnectGrace is how long members get to report to a hub that was away,
// before what they last said decides anything.
const ReconnectGrace = 15 * time.Second

const (
	laps           = 10
	minLap, maxLap = 2 * time.Second, 10 * time.Minute
	// lateness is how long after a lap a decider counts as having been away. It
	// cannot wait to be told so, since it may wake before the members service.
	lateness = 10 * time.Second
)

// Watch is a wait as the log has it.
type Watch struct {
	Length time.Duration
	// Counted is what had been counted at Since, when the present lap began.
	Counted time.Duration
	Since   time.Time
	// Listening is when the hub last came back from an outage, if it is known.
	Listening time.Time
}

// Resume returns the watch with its lap begun again if the hub was away in it.
func (w Watch) Resume(now time.Time) Watch {
	if w.Listening.After(w.Since) && !w.Listening.After(now) {
		w.Since = w.Listening
	}
	if w.Counted < w.Length && now.After(w.LapEnd().Add(lateness)) {
		w.Since = now
	}
	return w
}

// Elapsed returns what the watch shows, which is at most its length.
func (w Watch) Elapsed(now time.Time) time.Duration {
	return min(w.Length, w.Counted+max(0, now.Sub(w.Since)))
}

// End returns when the wait is over, if nothing interrupts it.
func (w Watch) End() time.Time {
	end := w.Since.Add(w.Length - w.Counted)
	if reported := w.Listening.Add(min(ReconnectGrace, w.Length/4)); reported.After(end) {
		return reported
	}
	return end
}

// LapEnd returns when the count is next to be recorded.
func (w Watch) LapEnd() time.Time {
	if lap := w.Since.Add(min(max(w.Length/laps, minLap), maxLap)); lap.Before(w.End()) {
		return lap
	}
	return w.End()
}
