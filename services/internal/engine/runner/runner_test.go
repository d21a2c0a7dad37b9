package runner_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner/runnertest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
	"github.com/pennant-fleet/pennant/services/selector"
)

func onOneAndThree(t *testing.T, test func(t *testing.T, a, b *runner.Runner)) {
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			conn := bustest.Start(t, replicas)
			test(t, runnertest.Start(t, conn, replicas), runnertest.Start(t, conn, replicas))
		})
	}
}

func TestConcurrentWritersLoseNoUpdate(t *testing.T) {
	const counter, writers, each = events.Key("ConfigMap/a/counter"), 4, 10
	increment := func(s *state.State) ([]*events.Event, error) {
		var n int64
		if o := s.Objects[counter]; o != nil {
			n = o.Generation
		}
		doc := fmt.Appendf(nil, `{"metadata":{"generation":%d}}`, n+1)
		return []*events.Event{{Data: &events.ObjectApplied{Key: counter, Object: doc}}}, nil
	}
	onOneAndThree(t, func(t *testing.T, a, b *runner.Runner) {
		var writing sync.WaitGroup
		for i := range writers {
			writing.Go(func() {
				for range each {
					if _, err := []*runner.Runner{a, b}[i%2].Writer(runner.API).Write(t.Context(), increment); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writing.Wait()
		for _, r := range []*runner.Runner{a, b} {
			var got int64
			if err := r.View(t.Context(), func(s *state.State) { got = s.Objects[counter].Generation }); err != nil || got != writers*each {
				t.Errorf("counted %d, %v; want %d", got, err, writers*each)
			}
		}
		if a.Cursor() != b.Cursor() || a.Cursor().Log == "" {
			t.Errorf("the folds ended at %v and %v", a.Cursor(), b.Cursor())
		}
	})
}

// place creates a placement and waits for the selector's answer.
func place(t *testing.T, r *runner.Runner, id events.PlacementID) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	seq, err := r.Submit(ctx, func(*state.State) ([]*events.Event, error) {
		doc := json.RawMessage(`{"metadata":{"uid":"u","generation":1}}`)
		return []*events.Event{{Data: &events.ObjectApplied{Key: id.Key(), Object: doc}}}, nil
	})
	if err == nil {
		err = r.Await(ctx, seq+1)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestOneReplicaDecidesAndTheOtherTakesOver(t *testing.T) {
	onOneAndThree(t, func(t *testing.T, a, b *runner.Runner) {
		host := func(r *runner.Runner) (stop func()) {
			ctx, cancel := context.WithCancel(t.Context())
			var running sync.WaitGroup
			running.Go(func() { _ = r.Host(ctx, selector.Decider) })
			return func() {
				cancel()
				running.Wait()
			}
		}
		stopA, stopB := host(a), host(b)
		for i := range 5 {
			place(t, a, events.PlacementID(fmt.Sprint("both-", i)))
		}
		// Whichever leads, one of the next two placements needs a takeover.
		stopA()
		place(t, a, "only-b")
		defer host(a)()
		place(t, a, "both-again")
		stopB()
		place(t, a, "only-a")

		var answers []string
		for e, err := range a.Log.Read(t.Context(), 1, a.Cursor().Seq) {
			if err != nil {
				t.Fatal(err)
			}
			if e.Source == selector.Decider.Name {
				answers = append(answers, e.Subject)
				if e.Cause != e.Seq-1 || e.Basis.Seq != e.Seq-1 {
					t.Errorf("event %d has cause %d and basis %d", e.Seq, e.Cause, e.Basis.Seq)
				}
			}
		}
		if got, want := fmt.Sprint(answers), "[both-0 both-1 both-2 both-3 both-4 only-b both-again only-a]"; got != want {
			t.Errorf("the selector answered %s, want %s", got, want)
		}
	})
}
