package drift

import (
	"fmt"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// fight has a manager rewrite a field a while after each repair, and returns the agent's waits.
func fight(c *contest, now *time.Time, rounds int, manager string, pause time.Duration, value func(int) string) (waits []time.Duration) {
	for round := range rounds {
		*now = now.Add(pause)
		diffs := []events.FieldDiff{{Path: "/data/k", Member: value(round)}}
		if wait := c.wait(*now, manager, diffs); wait > 0 {
			waits, *now = append(waits, wait), now.Add(wait)
			if again := c.wait(*now, manager, diffs); again != 0 {
				waits = append(waits, -again)
			}
		}
		c.repaired(*now)
	}
	return waits
}

func TestContest(t *testing.T) {
	same, counting := func(int) string { return "x" }, func(round int) string { return fmt.Sprint(round) }
	for name, test := range map[string]struct {
		rounds  int
		manager string
		pause   time.Duration
		value   func(int) string
		want    string
	}{
		"one value, at once":      {13, "operator", time.Millisecond, same, "[10s 20s 40s 1m20s 2m40s 5m20s 10m0s 10m0s]"},
		"one value, on a timer":   {6, "operator", 20 * time.Second, same, "[10s]"},
		"one value, now and then": {50, "operator", time.Minute, same, "[]"},
		"new values, at once":     {26, "operator", time.Second, counting, "[10s]"},
		"new values, slowly":      {50, "operator", 5 * time.Second, counting, "[]"},
		"a person":                {50, "kubectl-edit", time.Millisecond, same, "[]"},
	} {
		now := time.Unix(1e9, 0)
		if got := fmt.Sprint(fight(&contest{}, &now, test.rounds, test.manager, test.pause, test.value)); got != test.want {
			t.Errorf("%s: waits are %s, want %s", name, got, test.want)
		}
	}
}

func TestAContestEndsWhenARepairLasts(t *testing.T) {
	c, now := &contest{}, time.Unix(1e9, 0)
	fight(c, &now, 6, "operator", time.Second, func(int) string { return "x" })
	if left := c.truce(now.Add(time.Second)); left != calm-time.Second {
		t.Errorf("the truce needs %s more", left)
	}
	if c.truce(now.Add(calm)) != 0 || c.on() {
		t.Error("the contest goes on")
	}
}
