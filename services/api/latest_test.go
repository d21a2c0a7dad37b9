package api_test

import (
	"context"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
)

const (
	aLease  = `{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: lock, namespace: shop}, spec: {holderIdentity: first}}`
	anEvent = `{apiVersion: v1, kind: Event, metadata: {name: note, namespace: shop}, involvedObject: {namespace: shop}, reason: Noted}`
)

func nextChange(t *testing.T, w watch.Interface) watch.Event {
	t.Helper()
	select {
	case e := <-w.ResultChan():
		return e
	case <-time.After(time.Minute):
		t.Fatal("the watch is silent")
		return watch.Event{}
	}
}

func TestLeaderElectionAcrossReplicasLeavesNothingInTheLog(t *testing.T) {
	a := startHub(t)
	b := startReplica(t, a.bus, a.keys)
	before := a.seq()
	changes := must(b.CoordinationV1().Leases("default").Watch(t.Context(), metav1.ListOptions{}))(t)
	defer changes.Stop()

	leading := make(chan context.CancelFunc)
	var candidates sync.WaitGroup
	defer candidates.Wait()
	for name, h := range map[string]*hub{"a": a, "b": b} {
		ctx, resign := context.WithCancel(t.Context())
		defer resign()
		elector := must(leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
			Lock: &resourcelock.LeaseLock{LeaseMeta: metav1.ObjectMeta{Namespace: "default", Name: "lock"},
				Client: h.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: name}},
			LeaseDuration: 2 * time.Minute, RenewDeadline: time.Minute, RetryPeriod: 20 * time.Millisecond, ReleaseOnCancel: true,
			Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { leading <- resign }, OnStoppedLeading: func() {}},
		}))(t)
		candidates.Go(func() { elector.Run(ctx) })
	}
	resign := <-leading
	holder := *nextChange(t, changes).Object.(*coordinationv1.Lease).Spec.HolderIdentity
	for range 10 {
		if e := nextChange(t, changes); e.Type != watch.Modified || *e.Object.(*coordinationv1.Lease).Spec.HolderIdentity != holder {
			t.Fatalf("while %s leads, the watch gave %v", holder, e)
		}
	}
	select {
	case <-leading:
		t.Fatal("both lead")
	default:
	}
	resign()
	<-leading
	if logged := a.logged(t, before); len(logged) > 0 {
		t.Errorf("the log has %d more events, such as %s", len(logged), logged[0].Raw)
	}
}

func TestEventsExpireAndNothingOutlivesItsNamespace(t *testing.T) {
	h, ctx := startHub(t), t.Context()
	leases, notes := h.CoordinationV1().Leases("shop"), h.CoreV1().Events("shop")
	for _, manifest := range []string{namespace("shop"), aLease, anEvent} {
		must(h.apply(t, manifest))(t)
	}
	for _, c := range []struct {
		after time.Duration
		left  int
	}{{59 * time.Minute, 1}, {61 * time.Minute, 0}} {
		check(t, h.service.Expire(ctx, time.Now().Add(c.after)))
		if list := must(notes.List(ctx, metav1.ListOptions{}))(t); len(list.Items) != c.left {
			t.Errorf("after %s there are %d Events", c.after, len(list.Items))
		}
	}
	lease := must(leases.Get(ctx, "lock", metav1.GetOptions{}))(t)
	lease.Spec.HolderIdentity = new("second")
	renewed := must(leases.Update(ctx, lease, metav1.UpdateOptions{}))(t)
	if _, err := leases.Update(ctx, lease, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
		t.Errorf("a stale update gave %v", err)
	}
	changes := must(leases.Watch(ctx, metav1.ListOptions{ResourceVersion: renewed.ResourceVersion}))(t)
	defer changes.Stop()
	check(t, h.CoreV1().Namespaces().Delete(ctx, "shop", metav1.DeleteOptions{}))
	must(h.apply(t, namespace("shop")))(t)
	if _, err := leases.Get(ctx, "lock", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the Lease of a deleted namespace gave %v", err)
	}
	if e := nextChange(t, changes); e.Type != watch.Deleted {
		t.Errorf("the watch gave %v", e)
	}
}

func TestLeasesAndEventsLeaveTheLogWhenItsLevelIsRaised(t *testing.T) {
	ctx := t.Context()
	b, keys := bustest.Embedded(t)
	check(t, b.Admit(nil, bustest.AnyUser))
	created := []*events.Event{{Data: &events.LogCreated{Log: "old"}}}
	check(t, decide.Stamp(created, "api", events.Position{}, time.Now()))
	must(must(eventlog.Open(ctx, b.Log, 1))(t).Append(ctx, 0, created))(t)
	h, other := startReplica(t, b, keys), startReplica(t, b, keys)
	inLog := func() (n int) {
		check(t, h.runner.View(ctx, func(s *state.State) { n = len(s.InNamespace("shop")) }))
		return n
	}
	for _, manifest := range []string{namespace("shop"), aLease, anEvent} {
		must(h.apply(t, manifest))(t)
	}
	leases := other.CoordinationV1().Leases("shop")
	before := must(leases.Get(ctx, "lock", metav1.GetOptions{}))(t)
	changes := must(leases.Watch(ctx, metav1.ListOptions{ResourceVersion: before.ResourceVersion}))(t)
	defer changes.Stop()
	if inLog() != 2 {
		t.Fatal("at level 1, v0.1.0 must find both in the log")
	}

	must(h.runner.Submit(ctx, func(*state.State) ([]*events.Event, error) {
		return []*events.Event{{Data: &events.LevelRaised{Level: 2}}}, nil
	}))(t)
	if e := nextChange(t, changes); !apierrors.IsResourceExpired(apierrors.FromObject(e.Object)) {
		t.Errorf("the watch gave %v; want it to expire", e)
	}
	after := must(leases.Get(ctx, "lock", metav1.GetOptions{}))(t)
	note := must(h.CoreV1().Events("shop").Get(ctx, "note", metav1.GetOptions{}))(t)
	if after.UID != before.UID || *after.Spec.HolderIdentity != "first" || note.Reason != "Noted" || inLog() != 0 {
		t.Errorf("got %v and %v, with %d left in the log", after, note, inLog())
	}
	after.Spec.HolderIdentity = new("second")
	must(leases.Update(ctx, after, metav1.UpdateOptions{}))(t)
}
