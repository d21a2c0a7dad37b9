package drift

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
)

// Each time that someone undoes a repair, the contest's score rises. At
// contestScore the agent stops repairing at once, and backs off.
const (
	contestScore = 25
	// Writing the same values again is a sure sign of a controller, and scores most.
	// Other values score only if they come within prompt of the repair.
	sameValuesScore, promptScore = 5, 1
	prompt                       = 2 * time.Second
	// calm is how long a repair must last for the count to start over.
	calm = 30 * time.Second

	firstBackoff, lastBackoff = 10 * time.Second, 10 * time.Minute
)

// contest keeps the agent out of a write loop with another controller.
type contest struct {
	// rival identifies the manager and the fields, and values what it wrote.
	rival, values events.Digest
	score         int
	// lastRepair is when the agent last repaired. It is zero once that repair has been undone.
	lastRepair time.Time
	// backoff is set while the contest is on. The next repair is due at due.
	backoff time.Duration
	due     time.Time
}

func (c *contest) on() bool { return c.backoff > 0 }

// wait takes note of a drift, and returns how long to leave it.
func (c *contest) wait(now time.Time, manager string, diffs []events.FieldDiff) time.Duration {
	if person(manager) {
		return 0
	}
	rival, values := inventory.SumOf([]any{manager, paths(diffs)}), inventory.SumOf(diffs)
	if c.lastRepair.IsZero() && c.on() {
		return max(0, c.due.Sub(now))
	}
	lasted := now.Sub(c.lastRepair)
	switch {
	case c.lastRepair.IsZero() && rival == c.rival:
		// The same drift is seen again, as its repair failed.
	case lasted > calm || rival != c.rival && !c.on():
		*c = contest{}
	case values == c.values && manager != "":
		c.score += sameValuesScore
	case lasted < prompt:
		c.score += promptScore
	}
	c.rival, c.values, c.lastRepair = rival, values, time.Time{}
	if c.score >= contestScore {
		c.backoff = min(max(2*c.backoff, firstBackoff), lastBackoff)
		c.due = now.Add(c.backoff)
	}
	return c.backoff
}

func (c *contest) repaired(now time.Time) { c.lastRepair = now }

// truce is called while the object matches. It returns how much longer that must last to end a contest.
func (c *contest) truce(now time.Time) time.Duration {
	if !c.on() {
		return 0
	}
	if left := calm - now.Sub(c.lastRepair); left > 0 {
		return left
	}
	*c = contest{}
	return 0
}
