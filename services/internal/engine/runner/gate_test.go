package runner_test

import (
	"sync"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner/runnertest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
)

func TestAtLevel1APauseIsAnsweredAfterTheReleaseThatItOvertook(t *testing.T) {
	conn := bustest.Start(t, 1)
	log, err := eventlog.Open(t.Context(), conn, 1)
	if err != nil {
		t.Fatal(err)
	}
	created := []*events.Event{{Data: &events.LogCreated{Log: "from v0.1.0"}}}
	if err := decide.Stamp(created, runner.API, events.Position{}, time.Now()); err != nil {
		t.Fatal(err)
	}
	if _, err := log.Append(t.Context(), 0, created); err != nil {
		t.Fatal(err)
	}
	deciding, prepared := make(chan struct{}), make(chan struct{})
	r := runnertest.Start(t, conn, 1, decide.Decider{
		Name: "rollout",
		All:  func(*state.State) []string { return []string{"shop"} },
		Keys: func(*state.State, *state.Change) []string { return nil },
		Decide: func(*state.State, string, time.Time) decide.Result {
			close(deciding)
			<-prepared
			time.Sleep(100 * time.Millisecond) // The pause gets into the log first.
			return decide.Result{Events: []events.Data{&events.Released{PlacementRef: events.PlacementRef{Placement: "shop"}}}}
		},
	})
	<-deciding
	proceed := sync.OnceFunc(func() { close(prepared) })
	_, err = r.Writer(runner.API).Write(t.Context(), func(*state.State) ([]*events.Event, error) {
		proceed()
		return []*events.Event{{Data: &events.RolloutPaused{PlacementRef: events.PlacementRef{Placement: "shop"}}}}, nil
	})
	r.Read(func(s *state.State) {
		if err != nil || s.Features.Level() != 1 || s.Written["rollout"] == 0 {
			t.Errorf("the pause returned %v at level %d, with the release at sequence %d", err, s.Features.Level(), s.Written["rollout"])
		}
	})
}
