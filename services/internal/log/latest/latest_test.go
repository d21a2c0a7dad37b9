package latest

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/services/internal/engine/runner/runnertest"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, conn *nats.Conn, replicas int) *Mirror[int] {
	store, err := Open[int](t.Context(), conn, Options{Name: "test", Replicas: replicas})
	check(t, err)
	m := store.Mirror(nil)
	runnertest.Go(t, m.Run)
	return m
}

func get(ctx context.Context, m *Mirror[int], key string) (value int, version uint64, err error) {
	err = m.Sync(ctx)
	m.Read(func(entries map[string]*Entry[int], _ uint64) {
		if e := entries[key]; e != nil {
			value, version = *e.Value, e.Version
		}
	})
	return value, version, err
}

func TestAKeyIsCreatedSwappedAndDeleted(t *testing.T) {
	const key = "a key with * and > and ."
	ctx, conn := t.Context(), bustest.Start(t, 1)
	m := start(t, conn, 1)
	first, err := m.Swap(ctx, key, 0, new(1))
	check(t, err)
	second, err := m.Swap(ctx, key, first, new(2))
	check(t, err)
	for _, stale := range []uint64{0, 7, first} {
		if _, err := m.Swap(ctx, key, stale, new(3)); !errors.Is(err, ErrConflict) {
			t.Errorf("a write at the version %d gave %v", stale, err)
		}
	}
	if value, version, err := get(ctx, start(t, conn, 1), key); value != 2 || version != second {
		t.Errorf("a new mirror has %d at %d, %v", value, version, err)
	}
	_, err = m.Set(ctx, key, nil)
	check(t, err)
	check(t, m.Seed(ctx, key, new(4)))
	if _, version, err := get(ctx, m, key); version != 0 || err != nil {
		t.Errorf("a seed brought a deleted key back: %v", err)
	}
	_, err = m.Swap(ctx, key, 0, new(5))
	check(t, err)

	for _, key := range []string{key, "other"} {
		_, err = m.Set(ctx, key, nil)
		check(t, err)
	}
	check(t, m.Sync(ctx))
	m.clearDeletionsBefore(ctx, time.Now())
	if info, err := m.stream.Info(ctx); err != nil || info.State.Msgs != 1 || len(m.deletions) != 1 {
		t.Errorf("want only the newest mark of a deletion left; got %+v, %v and %v", info, err, m.deletions)
	}
	check(t, start(t, conn, 1).Sync(ctx))
}

func TestNoIncrementIsLostWhenAServerIs(t *testing.T) {
	const rounds = 15
	ctx, cluster := t.Context(), bustest.StartCluster(t, 3)
	mirrors := []*Mirror[int]{start(t, cluster.Connect(t), 3), start(t, cluster.Connect(t), 3)}
	increment := func(m *Mirror[int]) {
		for done := 0; done < rounds && ctx.Err() == nil; {
			value, version, err := get(ctx, m, "count")
			if err == nil {
				_, err = m.Swap(ctx, "count", version, new(value+1))
			}
			if err == nil {
				done++
			} else if !errors.Is(err, ErrConflict) {
				t.Log(err)
			}
		}
	}
	for _, stop := range []bool{false, true} {
		if stop {
			cluster.Stop(cluster.StreamLeader(mirrors[0].name))
		}
		var writers sync.WaitGroup
		for _, m := range mirrors {
			writers.Go(func() { increment(m) })
		}
		writers.Wait()
	}
	// A write whose answer was lost may count twice, as it would in Kubernetes.
	for i, m := range mirrors {
		if value, _, err := get(ctx, m, "count"); value < 4*rounds {
			t.Errorf("mirror %d has %d, %v", i, value, err)
		}
	}
}
