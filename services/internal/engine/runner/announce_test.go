package runner_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner/runnertest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// ofNextLevel exists only here, since every released type is of level 1.
type ofNextLevel struct{}

func (*ofNextLevel) EventType() string { return "test.next.v1" }
func (*ofNextLevel) FeatureLevel() int { return version.Level + 1 }

func TestAProcessIsOnRecordWhileItRuns(t *testing.T) {
	r := runnertest.Start(t, bustest.Start(t, 1), 1)
	processes := func() (found map[string]state.Process) {
		r.Read(func(s *state.State) { found = maps.Clone(s.Features.Processes) })
		return found
	}
	next, ended := r.Cursor().Seq+1, make(chan error)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() { ended <- r.Announce(ctx, "one", []string{"api"}, false) }()
	if err := r.Await(t.Context(), next); err != nil || processes()["one"].Release != version.Release {
		t.Fatalf("announced: %v, %v", processes(), err)
	}

	_, err := r.Submit(t.Context(), func(*state.State) ([]*events.Event, error) { return []*events.Event{{Data: &ofNextLevel{}}}, nil })
	if err == nil || !strings.Contains(err.Error(), "needs feature level") {
		t.Errorf("an event of the next level: %v", err)
	}

	stop()
	if err := errors.Join(<-ended, r.Await(t.Context(), next+1)); !errors.Is(err, context.Canceled) || len(processes()) != 0 {
		t.Errorf("stopped: %v, %v", processes(), err)
	}
}
