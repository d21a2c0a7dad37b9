package inspect

import (
	"context"
	"fmt"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/access"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

func TestTheRightThatARequestNeeds(t *testing.T) {
	for address, want := range map[string]access.MemberRead{
		"/api/v1/pods": {Verb: "list", Resource: "pods"},
		"/api/v1/namespaces/shop/pods?watch=1&fieldSelector=metadata.name=a": {Verb: "watch", Resource: "pods", Namespace: "shop"},
		"/api/v1/namespaces/shop/pods/a/log?follow=true":                     {Verb: "get", Resource: "pods/log", Namespace: "shop"},
		"/apis/apps/v1/namespaces/shop/deployments/a/scale":                  {Verb: "get", Resource: "deployments.apps", Namespace: "shop"},
		"/api/v1/namespaces/shop":                                            {Verb: "get", Resource: "namespaces", Namespace: "shop"},
		"/api/v1/namespaces?fieldSelector=metadata.name=shop":                {Verb: "list", Resource: "namespaces"},
		"/api/v1/namespaces/shop/namespaces/other":                           {Verb: "get", Resource: "namespaces", Namespace: "other"},
	} {
		r := httptest.NewRequest("GET", address, nil)
		read, err := parse(r, r.URL.Path)
		if err != nil {
			t.Errorf("%s: %v", address, err)
		} else if got := rightFor("", read.Objects); got != want {
			t.Errorf("%s needs %+v, want %+v", address, got, want)
		}
	}
}

func TestLimits(t *testing.T) {
	l := newLimits()
	// admitted counts the requests that are let in before the first refusal.
	admitted := func(user string, stayOpen bool) (n int) {
		for ; ; n++ {
			done, err := l.admit(user)
			if apierrors.IsTooManyRequests(err) {
				return n
			}
			if !stayOpen {
				done()
			}
		}
	}
	if n := admitted("hasty", false); n < userBurst || n > 10*userBurst {
		t.Errorf("%d requests in a row were let in", n)
	}
	for i, want := range []int{maxOpenPerUser, maxOpenPerUser, maxOpen - 2*maxOpenPerUser, 0} {
		if n := admitted(fmt.Sprint("user", i), true); n != want {
			t.Errorf("user %d has %d reads open, want %d", i, n, want)
		}
	}
}

func TestReadsDoNotFillTheLog(t *testing.T) {
	r, now := newRecorder(nil), time.Now()
	entries := func(want int) {
		t.Helper()
		commit := r.unwritten.events()
		r.unwritten = uses{}
		if len(commit) != 1 || len(commit[0].Data.(*events.MembersRead).Reads) != want {
			t.Errorf("got %d events, want one with %d entries", len(commit), want)
		}
	}
	for i := range 3000 {
		r.note("alice", access.MemberRead{Cluster: fmt.Sprint("c", i%1000), Namespace: "shop", Resource: "pods"}, now)
	}
	entries(1)
	for i := range 10 * maxSubjects {
		r.note("alice", access.MemberRead{Cluster: "c1", Namespace: fmt.Sprint("made-up-", i), Resource: "pods"}, now)
	}
	entries(maxSubjects)
	again := access.MemberRead{Cluster: "c1", Namespace: "shop", Resource: "pods"}
	r.note("alice", again, now.Add(period-time.Second))
	if len(r.unwritten) > 0 {
		t.Errorf("a read was recorded twice in a period: %v", r.unwritten)
	}
	r.note("alice", again, now.Add(period))
	entries(1)
}

// stoppingHub stops during a write, which reaches the log a second before its acknowledgement.
type stoppingHub struct {
	rpc.Hub
	stop   func()
	writes int
}

func (h *stoppingHub) Submit(ctx context.Context, _ func(*state.State) ([]*events.Event, error)) (uint64, error) {
	h.writes++
	h.stop()
	select {
	case <-time.After(time.Second):
		return 1, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func TestAStopDuringAWriteRecordsNoReadTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		hub := &stoppingHub{stop: stop}
		r := newRecorder(hub)
		r.note("alice", access.MemberRead{Cluster: "east", Resource: "pods"}, time.Now())
		if err := r.run(ctx); hub.writes != 1 {
			t.Errorf("it ended with %v after %d writes", err, hub.writes)
		}
	})
}
