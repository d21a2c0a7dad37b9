package stage

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
)

var start = time.Date(2030, time.January, 7, 9, 0, 0, 0, time.UTC)

// step decides after some hours, folds the result, and checks its description.
func step(t *testing.T, in *Input, hours int, want string) {
	t.Helper()
	in.Now = start.Add(time.Duration(hours) * time.Hour)
	out := Advance(*in)
	in.Progress.Apply(in.Now, out.Transitions...)
	var got []string
	for _, transition := range out.Transitions {
		got = append(got, transition.Name+" "+string(transition.Step))
	}
	if len(out.Start) > 0 {
		got = append(got, fmt.Sprint("start ", out.Start))
	}
	if !out.Wake.IsZero() {
		got = append(got, fmt.Sprint("wake at ", out.Wake.Sub(start)))
	}
	if got := strings.Join(append(got, string(out.End)+out.Obstacle.Why), "; "); got != want {
		t.Fatalf("after %dh:\n got %s\nwant %s", hours, got, want)
	}
}

func TestAForcedStageSoaksWhileItsStragglersStillStart(t *testing.T) {
	members := []Member{{Name: "a", State: Done}, {Name: "b", State: Waiting, Offline: true}}
	in := &Input{Policy: Policy{ForceAfter: 10 * time.Hour}, Stages: []Stage{{Name: "one", Members: members, Soak: 5 * time.Hour}, {Name: "empty", Soak: time.Hour}}}
	step(t, in, 0, "one Started; wake at 10h0m0s; stage one waits for offline b")
	step(t, in, 10, "one Forced; one Soaking; wake at 15h0m0s; stage one is soaking")
	members[1].Offline = false
	step(t, in, 11, "start [b]; wake at 15h0m0s; stage one is soaking")
	members[1].State = Failed
	in.Stages[0].Soak = 2 * time.Hour
	step(t, in, 12, "one Soaked; one Completed; empty Started; empty Updated; empty Soaking; wake at 13h0m0s; stage empty is soaking")
	members[1].State = Waiting // without CatchUp it stays behind
	step(t, in, 13, "empty Soaked; empty Completed; Finished")
}

func TestANewerChangeFollowsBehindOrSupersedes(t *testing.T) {
	stages := []Stage{{Name: "one", Members: []Member{{Name: "a", State: Waiting}}}}
	in := &Input{Stages: stages, Older: []Progress{nil}, Newer: true, Edited: true}
	step(t, in, 0, "stage one cannot start: an earlier version has not completed it")
	in.Older[0].Apply(start, events.StageTransition{Step: events.StageCompleted})
	step(t, in, 0, "one Started; start [a]; stage one is updating a")
	in.Policy = Policy{EditCancels: true}
	step(t, in, 0, "Cancelled")
	in.Policy = Policy{Supersede: true}
	step(t, in, 0, "Superseded")
}

func TestAFailureKeepsItsPlaceAndABlockedMemberTakesNone(t *testing.T) {
	in := &Input{Stages: []Stage{{Name: "one", Concurrency: 2, Members: []Member{
		{Name: "a", State: Failed, Why: "crashed"}, {Name: "b", State: Waiting, Why: "closed", Until: start.Add(time.Hour)},
		{Name: "c", State: Waiting}, {Name: "d", State: Waiting},
	}}}}
	step(t, in, 0, "one Started; start [c]; wake at 1h0m0s; stage one is stuck on a: crashed")
	in.Paused = true
	step(t, in, 0, "wake at 1h0m0s; stage one is stuck on a: crashed")
}

func TestAReadingFromBeforeTheLastCheckDoesNotPass(t *testing.T) {
	gates := []pennant.MetricGate{{Name: "errors"}}
	in := &Input{Stages: []Stage{{Name: "one", Members: []Member{{Name: "a", State: Done}}, Soak: time.Hour, Metrics: gates}}}
	pass := &events.MetricMeasured{GateRef: events.GateRef{Gate: "errors"}, Verdict: events.MetricPassed}
	if in.Progress.Measure(pass, start) {
		t.Fatal("a reading was taken before the stage reached its gates")
	}
	step(t, in, 0, "one Started; one Updated; one Soaking; wake at 1h0m0s; stage one is soaking")
	in.Progress.Measure(pass, start)
	step(t, in, 1, "one Soaked; one Checking; stage one waits for a reading of metric errors")
	in.Progress.Measure(pass, in.Now.Add(-time.Second))
	if probes := in.Progress.Probes("", "", gates); !probes[0].Owed {
		t.Fatal("no reading is owed")
	}
	step(t, in, 1, "stage one waits for a reading of metric errors")
	in.Progress.Measure(pass, in.Now)
	step(t, in, 1, "one Completed; Finished")
}
