package logtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/events/eventtest"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

func apply(format string, args ...any) *events.Apply {
	request := new(events.Apply)
	if err := json.Unmarshal(fmt.Appendf(nil, "["+format+"]", args...), &request.Objects); err != nil {
		panic(err)
	}
	return request
}

const (
	secret    = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login", "namespace": "shop"}, "stringData": {"password": "hunter%d"}}`
	placement = `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}},
		{"apiVersion": "placement.kubernetes-fleet.io/v1", "kind": "ClusterResourcePlacement", "metadata": {"name": "web"},
		 "spec": {"resourceSelectors": [{"group": "", "version": "v1", "kind": "Namespace", "name": "shop"}]}}`
)

// pull returns a function that waits for an iterator's next value.
func pull[T any](t *testing.T, values iter.Seq2[T, error]) func() (T, error) {
	next, stop := iter.Pull2(values)
	t.Cleanup(stop)
	return func() (T, error) {
		value, err, more := next()
		if !more {
			err = errors.New("the iterator has ended")
		}
		return value, err
	}
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func TestClientOutlastsARestart(t *testing.T) {
	t.Parallel()
	ctx, h := patient(t), hubtest.Start(t)
	must(0, startMember(ctx, h, "east", "", simulated.Options{}))(t)
	client := must(events.Connect(ctx, h.Kubeconfig))(t)
	defer client.Close()
	nextEvent := pull(t, client.Replay(ctx, events.ReplayOptions{Follow: true}))
	nextUpdate := pull(t, client.Subscribe(ctx, events.StreamRequest{Cluster: "east"}))
	seq, cursor := must(nextEvent())(t).Seq, must(nextUpdate())(t).Cursor

	// follow reads on until both show the revision, and checks that nothing is skipped or repeated.
	follow := func(answer *events.Answer, revision int) {
		t.Helper()
		for ; seq < answer.Seq; seq++ {
			if e := must(nextEvent())(t); e.Seq != seq+1 {
				t.Fatalf("event %d follows %d", e.Seq, seq)
			}
		}
		for seen := -1; seen < revision; {
			update := must(nextUpdate())(t)
			e := &events.Event{ID: "1", Source: "test", Data: update}
			must(0, errors.Join(e.Encode(), eventtest.Check(e)))(t)
			if text := string(e.Raw); update.Previous != cursor || strings.Contains(text, "hunter") || strings.Contains(text, "aHVudGVy") {
				t.Fatalf("after %s came %s", cursor, text)
			}
			cursor = update.Cursor
			if len(update.Assignments) > 0 {
				seen = update.Assignments[0].Revision
			}
		}
	}
	first := must(client.PublishOnce(ctx, "first", apply(placement+","+secret, 0)))(t)
	follow(first, 0)

	h.Stop()
	published := make(chan *events.Answer)
	go func() {
		answer, err := client.Publish(ctx, apply(secret, 1))
		if err != nil {
			t.Error(err)
		}
		published <- answer
	}()
	hubtest.StartWith(t, h.Options)
	if answer := <-published; answer != nil {
		follow(answer, 1)
	}
	if again := must(client.PublishOnce(ctx, "first", apply(placement+","+secret, 0)))(t); !again.Duplicate || again.Seq != first.Seq {
		t.Errorf("the same id after a restart: %+v, want a duplicate of %d", again, first.Seq)
	}
	if _, err := client.PublishOnce(ctx, "first", apply(secret, 2)); err == nil || !strings.Contains(err.Error(), "other content") {
		t.Errorf("the same id with other content after a restart: %v", err)
	}
}

func TestFollowerNoticesARestore(t *testing.T) {
	t.Parallel()
	ctx, h := patient(t), hubtest.Start(t)
	h.Stop()
	older := h.Options
	older.Data = t.TempDir()
	must(0, os.CopyFS(older.Data, os.DirFS(h.Options.Data)))(t)

	h = hubtest.StartWith(t, h.Options)
	client := must(events.Connect(ctx, h.Kubeconfig))(t)
	defer client.Close()
	must(client.Publish(ctx, apply(placement)))(t)
	next := pull(t, client.Replay(ctx, events.ReplayOptions{Follow: true, Types: []string{"object"}, Placement: "web", Object: "web"}))
	must(next())(t)
	h.Stop()
	hubtest.StartWith(t, older)
	if e, err := next(); !errors.Is(err, events.ErrOtherHistory) {
		t.Errorf("got %v and %v, want %v", e, err, events.ErrOtherHistory)
	}
}

func TestPublishRefusals(t *testing.T) {
	t.Parallel()
	ctx, h := patient(t), hubtest.Start(t)
	client := must(events.Connect(ctx, h.Kubeconfig))(t)
	defer client.Close()
	answer, err := client.Publish(ctx, apply(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "Not Valid"}}`))
	if refusal := new(events.Refusal); !errors.As(err, &refusal) || refusal.Field != "metadata.name" || answer.Seq != 0 {
		t.Errorf("an invalid name: %+v, %v", answer, err)
	}
	if _, err := client.Publish(ctx, apply(`"%s"`, strings.Repeat("x", 17<<20))); err == nil || !strings.Contains(err.Error(), "split it") {
		t.Errorf("too large a request: %v", err)
	}
	if _, err := client.Publish(ctx, &events.LevelRaised{Level: 2}); err == nil {
		t.Error("a user published an event of the log")
	}
}

func TestALiveProcessCannotBeForgotten(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	announced := func(s *state.State) bool { return len(s.Features.Processes) == 1 }
	must(0, await(h, announced))(t)
	must(queries.ForgetProcess.Send(t.Context(), must(rpc.NewClient(h.Config))(t), events.ProcessRetired{Process: "hub"}))(t)
	must(0, await(h, announced))(t)
}

func TestAFollowerOfAPlacementGetsTheEditsToItsObjects(t *testing.T) {
	t.Parallel()
	ctx, h := patient(t), hubtest.Start(t)
	client := must(events.Connect(ctx, h.Kubeconfig))(t)
	defer client.Close()
	must(client.Publish(ctx, apply(placement)))(t)
	next := pull(t, client.Replay(ctx, events.ReplayOptions{Follow: true, Types: []string{"object"}, Placement: "web"}))
	for e := must(next())(t); e.Subject != string(events.PlacementID("web").Key()); {
		e = must(next())(t)
	}
	must(client.Publish(ctx, apply(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "bank"}}`)))(t)
	must(client.Publish(ctx, apply(secret, 0)))(t)
	if e := must(next())(t); e.Subject != "Secret/shop/login" {
		t.Errorf("got the edit of %s", e.Subject)
	}
}
