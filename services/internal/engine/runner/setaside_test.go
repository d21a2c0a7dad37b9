package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner/runnertest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
	"github.com/pennant-fleet/pennant/services/selector"
)

// troubled is the selector, but for the placement "bad" while that has no label.
func troubled(bad func(p *state.Placement) decide.Result) decide.Decider {
	d := selector.Decider
	d.Decide = func(s *state.State, key string, now time.Time) decide.Result {
		if p := s.Placements["bad"]; key == "bad" && len(s.Objects[p.ID.Key()].Labels) == 0 {
			return bad(p)
		}
		return selector.Decider.Decide(s, key, now)
	}
	return d
}

func submitPlacement(t *testing.T, r *runner.Runner, id events.PlacementID, labels string) {
	_, err := r.Submit(t.Context(), func(*state.State) ([]*events.Event, error) {
		doc := json.RawMessage(`{"metadata":{"uid":"u","generation":1,"labels":{` + labels + `}}}`)
		return []*events.Event{{Author: "tester", Data: &events.ObjectApplied{Key: id.Key(), Object: doc}}}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func awaitState(t *testing.T, r *runner.Runner, what string, holds func(*state.State) bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		var done bool
		var seq uint64
		r.Read(func(s *state.State) { done, seq = holds(s), s.Cursor.Seq })
		if done {
			return
		}
		if err := r.Await(ctx, seq+1); err != nil {
			t.Fatalf("%s: %v", what, err)
		}
	}
}

func hostUntilTheEnd(t *testing.T, r *runner.Runner, d decide.Decider) {
	var running sync.WaitGroup
	running.Go(func() {
		if err := r.Host(t.Context(), d); !errors.Is(err, context.Canceled) {
			t.Errorf("the service stopped: %v", err)
		}
	})
	t.Cleanup(running.Wait)
}

func TestOneKeyFailsAlone(t *testing.T) {
	storing := func(body string) func(*state.Placement) decide.Result {
		return func(p *state.Placement) decide.Result {
			manifests := []events.Manifest{{Body: json.RawMessage(body)}}
			return decide.Result{Events: []events.Data{&events.ManifestsStored{PlacementRef: p.Ref(), Manifests: manifests}}}
		}
	}
	for reason, bad := range map[string]func(*state.Placement) decide.Result{
		"a fault in Pennant: boom": func(*state.Placement) decide.Result { panic("boom") },
		"needs feature level":      func(*state.Placement) decide.Result { return decide.Result{Events: []events.Data{&ofNextLevel{}}} },
		"limit of 15 MiB":          storing(`"` + strings.Repeat("x", 16<<20) + `"`),
		"nested deeper":            storing(strings.Repeat("[", 9999) + strings.Repeat("]", 9999)),
		"encode dev.pennant":       storing("not JSON"),
	} {
		t.Run(reason, func(t *testing.T) {
			r := runnertest.Start(t, bustest.Start(t, 1), 1)
			hostUntilTheEnd(t, r, troubled(bad))
			submitPlacement(t, r, "bad", "")
			submitPlacement(t, r, "good", "")
			awaitState(t, r, "the bad placement says why, and the good one goes on", func(s *state.State) bool {
				sum, _ := status.SummarizeID(s, "bad")
				return sum.Health == status.Failed && strings.Contains(sum.Message, reason) && s.Placements["good"].Newest() != nil
			})
			submitPlacement(t, r, "bad", `"mended":"yes"`)
			awaitState(t, r, "a write mends it", func(s *state.State) bool {
				return len(s.SetAside.All()) == 0 && s.Placements["bad"].Newest() != nil
			})
		})
	}
}

func TestASlowKeyRestsAndIsThenDecidedAgain(t *testing.T) {
	r := runnertest.Start(t, bustest.Start(t, 1), 1)
	r.SetSlowDecision(200 * time.Millisecond)
	var slowEnded atomic.Pointer[time.Time]
	hostUntilTheEnd(t, r, troubled(func(*state.Placement) decide.Result {
		if ended := slowEnded.Load(); ended == nil {
			time.Sleep(250 * time.Millisecond)
			slowEnded.Store(new(time.Now()))
		} else if rested := time.Since(*ended); rested < time.Second {
			t.Errorf("the key was decided again after %s", rested)
		}
		return decide.Result{}
	}))
	submitPlacement(t, r, "bad", "")
	awaitState(t, r, "the slow key is set aside", func(s *state.State) bool { return s.Written["selector"] != 0 })
	submitPlacement(t, r, "good", "")
	awaitState(t, r, "its rest ends", func(s *state.State) bool { return len(s.SetAside.All()) == 0 })
}
