package vault_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

func TestResealingLeavesOneCopyOfEachValue(t *testing.T) {
	ctx, conn, keys := t.Context(), bustest.Start(t, 1), must(pki.Open(t.TempDir()))(t)
	process := func() *vault.Vault { return must(vault.New(ctx, conn, 1, keys))(t) }
	v, values := process(), vault.Values{}
	for i := range 40 {
		values[vault.NewRef()] = fmt.Sprint("value ", i)
	}
	refs, earlier := slices.Collect(maps.Keys(values)), v.Fingerprint([]byte("a"))
	must(0, v.Store(ctx, values))(t)
	must(0, keys.Advance(pki.Values))(t)
	must(0, keys.Advance())(t)
	if now := v.Fingerprint([]byte("a")); vault.Differ(now, earlier) || !vault.Differ(now, v.Fingerprint([]byte("b"))) {
		t.Error("a rotation changes which contents differ")
	}
	// A process that died between its two steps has left both copies of a value.
	must(0, v.Store(ctx, vault.Values{refs[0]: values[refs[0]]}))(t)
	if stale := must(v.Stale(ctx))(t); stale != len(values) {
		t.Errorf("%d values are stale", stale)
	}
	var processes errgroup.Group
	for _, other := range []*vault.Vault{v, process(), process()} {
		processes.Go(func() error { return other.Reseal(ctx) })
	}
	must(0, processes.Wait())(t)
	if stale := must(v.Stale(ctx))(t); stale != 0 {
		t.Errorf("%d values are still stale", stale)
	}

	must(0, keys.Advance())(t)
	copies := 0
	must(0, v.Export(ctx, func(events.SealedRef, []byte) error {
		copies++
		return nil
	}))(t)
	if got := must(process().Open(ctx, refs))(t); !maps.Equal(got, values) || copies != len(values) {
		t.Errorf("%d copies hold %v", copies, got)
	}
}

// BenchmarkReseal seals 2,000 values of 1 KiB again, on one server that syncs every write.
func BenchmarkReseal(b *testing.B) {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	keys, err := pki.Open(b.TempDir())
	check(err)
	v, err := vault.New(b.Context(), bustest.Start(b, 1), 1, keys)
	check(err)
	values := vault.Values{}
	for range 2000 {
		values[vault.NewRef()] = strings.Repeat("x", 1<<10)
	}
	check(v.Store(b.Context(), values))
	for b.Loop() {
		check(errors.Join(keys.Advance(pki.Values), keys.Advance(), v.Reseal(b.Context()), keys.Advance()))
	}
}

// A rotation restarts every server.
func TestAValueIsStoredThroughARestart(t *testing.T) {
	servers := bustest.StartCluster(t, 1)
	conn := servers.Connect(t)
	v, away := must(vault.New(t.Context(), conn, 1, servers.Keys))(t), conn.StatusChanged(nats.RECONNECTING)
	servers.Stop(0)
	<-away
	stored := make(chan error)
	go func() { stored <- v.Store(t.Context(), vault.Values{vault.NewRef(): "a"}) }()
	servers.Restart(t, 0)
	must(0, <-stored)(t)
}
