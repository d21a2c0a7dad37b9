// Package runnertest starts a runner on a real log for tests.
package runnertest

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
)

// Start folds the log on conn and hosts the deciders until the test ends.
func Start(t testing.TB, conn *nats.Conn, replicas int, deciders ...decide.Decider) *runner.Runner {
	t.Helper()
	log, err := eventlog.Open(t.Context(), conn, replicas)
	if err != nil {
		t.Fatal(err)
	}
	r := runner.New(log, state.New())
	Go(t, r.Run)
	if err := r.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, d := range deciders {
		Go(t, func(ctx context.Context) error { return r.Host(ctx, d) })
	}
	return r
}

// Go runs a service until the test ends, and fails the test if it fails.
func Go(t testing.TB, run func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(t.Context()); err != nil && !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
}
