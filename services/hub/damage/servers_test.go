package damage_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/porttest"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/backup"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
)

// threeServers is a hub process on a NATS cluster, with some writes.
type threeServers struct {
	*bustest.Cluster
	options      hub.Options
	hub          *running
	acknowledged []write
	random       *rand.Rand
}

func onThreeServers(t *testing.T, adjust ...func(*server.Options)) *threeServers {
	t.Parallel()
	c := &threeServers{Cluster: bustest.StartCluster(t, 3, adjust...), random: rand.New(rand.NewPCG(*faultSeed, 3))}
	c.options = hub.Options{Data: t.TempDir(), Keys: c.KeysDir, NATS: c.URL(), Listen: porttest.One(t), Services: []string{"members"}}
	c.hub = must(start(t, c.options))(t)
	c.acknowledged = c.hub.writeSome(t, c.random, 30)
	return c
}

// flip flips a bit in the middle of a stopped server's copy of a stream.
func (c *threeServers) flip(t *testing.T, i int, stream string) {
	path := filepath.Join(bus.StreamsDir(c.StoreDir(i)), stream, "msgs", "1.blk")
	content := must(os.ReadFile(path))(t)
	content[len(content)/2] ^= 4
	check(t, os.WriteFile(path, content, 0o600))
}

func (c *threeServers) each(do func(i int)) {
	for i := range 3 {
		do(i)
	}
}

func (c *threeServers) wantHoles(t *testing.T, servers ...string) {
	t.Helper()
	eventually(t, func() error {
		health, err := c.hub.Scrubber.Check(t.Context())
		if err != nil {
			return err
		}
		holes := 0
		for _, name := range servers {
			if health.Copies[name] != "" {
				holes++
			}
		}
		if health.Log != nil || len(health.Copies) != len(servers) || holes != len(servers) {
			return fmt.Errorf("the check found %+v; want holes on %v", health, servers)
		}
		return nil
	})
}

func TestOneOfThreeServersIsDamaged(t *testing.T) {
	c := onThreeServers(t)
	c.Stop(1)
	c.flip(t, 1, "PENNANT_LOG")
	c.Restart(t, 1)
	c.wantHoles(t, "nats-1")

	// Wherever its reads go, a new process finds every event.
	for range 4 {
		fresh := c.options
		fresh.Data, fresh.Listen = t.TempDir(), porttest.One(t)
		h := must(start(t, fresh))(t)
		h.wantContents(t, resultOf(c.acknowledged))
		h.stop()
	}

	c.Stop(1)
	check(t, os.RemoveAll(c.StoreDir(1)))
	c.Restart(t, 1)
	c.wantHoles(t)
	wantSound(t, c.hub, c.random)

	c.Stop(2)
	c.flip(t, 2, "PENNANT_VAULT")
	c.Restart(t, 2)
	c.wantHoles(t, "nats-2")
}

func TestAllThreeServersAreDamaged(t *testing.T) {
	c := onThreeServers(t)
	c.hub.stop()
	c.each(c.Stop)
	repair := hub.RepairOptions{Data: c.options.Data, Keys: c.KeysDir, Out: filepath.Join(t.TempDir(), "backup")}
	c.each(func(i int) {
		// Each loses another stretch, so that no copy is whole.
		path := filepath.Join(bus.StreamsDir(c.StoreDir(i)), "PENNANT_LOG", "msgs", "1.blk")
		content := must(os.ReadFile(path))(t)
		clear(content[(i+1)*len(content)/5:][:512])
		check(t, os.WriteFile(path, content, 0o600))
		repair.Stores = append(repair.Stores, c.StoreDir(i))
	})
	if report := must(hub.Repair(t.Context(), repair))(t).Report; !strings.Contains(report.String(), "nothing that was acknowledged") {
		t.Fatalf("the repair says:\n%s", report)
	}

	c.each(func(i int) {
		check(t, os.RemoveAll(c.StoreDir(i)))
		c.Restart(t, i)
	})
	// Servers with empty folders do not pass for a new hub.
	if _, err := start(t, c.options); err == nil || !strings.Contains(err.Error(), "it is empty, and had reached event") {
		t.Fatalf("a start on empty servers gave %v", err)
	}
	check(t, must(backup.Open(repair.Out))(t).Restore(t.Context(), c.Open(t), c.Keys))
	h := must(start(t, c.options))(t)
	h.wantContents(t, resultOf(c.acknowledged))
	wantSound(t, h, c.random)
}

func TestThreeServersRefuseAWriteByItsSize(t *testing.T) {
	c := onThreeServers(t, func(o *server.Options) { o.JetStreamMaxStore = 40 << 20 })
	large := []write{{key: events.NewKey("", "ConfigMap", "default", "large"), value: noise(c.random, 15_000_000)}}
	if _, err := c.hub.submit(t.Context(), large); err == nil || !strings.Contains(err.Error(), "disk is full") {
		t.Fatalf("15 MB with 40 MiB free gave %v", err)
	}
	wantSound(t, c.hub, c.random)
}
