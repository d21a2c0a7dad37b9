// Package bustest runs real NATS servers for tests, set up as in production.
package bustest

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/internal/porttest"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

const patience = time.Minute

// Start returns a connection to a JetStream of one or three servers.
func Start(t testing.TB, replicas int) *nats.Conn {
	t.Helper()
	return StartCluster(t, replicas).Connect(t)
}

// Embedded returns a bus with its own embedded server.
func Embedded(t testing.TB) (*bus.Bus, *pki.Keys) {
	t.Helper()
	keys := newKeys(t, t.TempDir())
	b := open(t, bus.Options{Keys: keys, StoreDir: t.TempDir(), Listen: "127.0.0.1:0"})
	_, err := b.Listen()
	must(t, err)
	return b, keys
}

// AnyUser is a [bus.UserGate] for which nobody is revoked.
func AnyUser(context.Context, pki.Login) error { return nil }

// Cluster is a set of servers that run the configuration for an external NATS.
type Cluster struct {
	Keys *pki.Keys
	// KeysDir is the folder that holds them.
	KeysDir string

	nodes   []bus.Node
	servers []*server.Server
	adjust  []func(*server.Options)
}

// StartCluster starts the servers, and returns once they can hold a stream.
// Each adjust function may change a server's options before it starts.
func StartCluster(t testing.TB, replicas int, adjust ...func(*server.Options)) *Cluster {
	t.Helper()
	c := &Cluster{KeysDir: t.TempDir(), servers: make([]*server.Server, replicas), adjust: adjust}
	c.Keys = newKeys(t, c.KeysDir)
	addresses, err := porttest.Reserve(2 * replicas)
	must(t, err)
	for i := range replicas {
		node := bus.Node{Name: fmt.Sprint("nats-", i), Listen: addresses[i], StoreDir: t.TempDir(), ConfigDir: t.TempDir()}
		if replicas > 1 {
			node.ClusterListen, node.Routes = addresses[replicas+i], addresses[replicas:]
		}
		c.nodes = append(c.nodes, node)
	}
	t.Cleanup(func() {
		for i := range c.servers {
			c.Stop(i)
		}
	})
	for i := range replicas {
		c.Restart(t, i)
	}
	if replicas > 1 {
		c.awaitPlacement(t)
	}
	return c
}

// URL lists the servers as --nats takes them.
func (c *Cluster) URL() string {
	var urls []string
	for _, node := range c.nodes {
		urls = append(urls, "tls://"+node.Listen)
	}
	return strings.Join(urls, ",")
}

// Open returns a new bus on the cluster, as one hub process has.
func (c *Cluster) Open(t testing.TB) *bus.Bus {
	t.Helper()
	return open(t, bus.Options{Keys: c.Keys, URL: c.URL()})
}

// Connect returns a new connection in the account that has JetStream.
func (c *Cluster) Connect(t testing.TB) *nats.Conn {
	t.Helper()
	return c.Open(t).Log
}

// StoreDir returns where server i keeps its data.
func (c *Cluster) StoreDir(i int) string { return c.nodes[i].StoreDir }

// Stop stops server i, if it runs.
func (c *Cluster) Stop(i int) {
	if srv := c.servers[i]; srv != nil {
		srv.Shutdown()
		srv.WaitForShutdown()
		c.servers[i] = nil
	}
}

// Restart starts server i again, on its ports and its data. Like a pod of the
// chart, it gets its configuration from the keys as they are now.
func (c *Cluster) Restart(t testing.TB, i int) {
	t.Helper()
	c.Stop(i)
	keys, err := pki.Load(c.KeysDir)
	must(t, err)
	files, err := c.nodes[i].Files(keys)
	must(t, err)
	for name, data := range files {
		must(t, os.WriteFile(filepath.Join(c.nodes[i].ConfigDir, name), data, 0o600))
	}
	opts, err := server.ProcessConfigFile(filepath.Join(c.nodes[i].ConfigDir, "nats.conf"))
	must(t, err)
	opts.NoSigs = true
	for _, adjust := range c.adjust {
		adjust(opts)
	}
	c.servers[i], err = server.NewServer(opts)
	must(t, err)
	c.servers[i].Start()
	if !c.servers[i].ReadyForConnections(patience) {
		t.Fatalf("NATS server %d did not start", i)
	}
}

// RestartAll restarts the servers in turn, each once all have caught up.
func (c *Cluster) RestartAll(t testing.TB) {
	t.Helper()
	unhealthy := func(srv *server.Server) bool { return srv.Healthz(nil).Error != "" }
	for i := range c.servers {
		c.Restart(t, i)
		for deadline := time.Now().Add(patience); slices.ContainsFunc(c.servers, unhealthy); time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the NATS servers did not catch up after the restart of server %d", i)
			}
		}
	}
}

// Tag gives running server i a tag by which streams can be placed.
func (c *Cluster) Tag(t testing.TB, i int, tag string) {
	t.Helper()
	opts, err := server.ProcessConfigFile(filepath.Join(c.nodes[i].ConfigDir, "nats.conf"))
	must(t, err)
	opts.NoSigs, opts.Tags = true, []string{tag}
	must(t, c.servers[i].ReloadOptions(opts))
}

// StreamLeader returns the server that leads a stream, or -1 if none does.
func (c *Cluster) StreamLeader(stream string) int {
	for i, srv := range c.servers {
		if srv != nil && srv.JetStreamIsStreamLeader("HUB", stream) {
			return i
		}
	}
	return -1
}

// awaitPlacement waits until the servers have a leader that knows them all.
func (c *Cluster) awaitPlacement(t testing.TB) {
	t.Helper()
	b := c.Open(t)
	defer b.Close()
	js, err := jetstream.New(b.Log)
	must(t, err)
	probe := jetstream.StreamConfig{Name: "probe", Replicas: len(c.servers), Storage: jetstream.MemoryStorage}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		if _, err = js.CreateStream(ctx, probe); err == nil {
			err = js.DeleteStream(ctx, probe.Name)
		}
		cancel()
		if err == nil {
			return
		}
	}
	t.Fatalf("the NATS cluster did not form: %v", err)
}

func newKeys(t testing.TB, dir string) *pki.Keys {
	t.Helper()
	keys, err := pki.Open(dir)
	must(t, err)
	return keys
}

func open(t testing.TB, options bus.Options) *bus.Bus {
	t.Helper()
	options.Logger = slog.New(slog.DiscardHandler)
	b, err := bus.Open(context.Background(), options)
	must(t, err)
	t.Cleanup(b.Close)
	return b
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
