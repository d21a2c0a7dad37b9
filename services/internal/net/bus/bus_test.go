package bus_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got error %v, want one line with %q", err, text)
	}
}

func TestOnlyTheHubAccountHasJetStream(t *testing.T) {
	embedded, _ := bustest.Embedded(t)
	for replicas, b := range map[int]*bus.Bus{1: embedded, 3: bustest.StartCluster(t, 3).Open(t)} {
		t.Run(fmt.Sprint(replicas), func(t *testing.T) {
			if b.Replicas != replicas || b.Log.MaxPayload() != bus.MaxPayload {
				t.Fatalf("got %d replicas and a payload of %d", b.Replicas, b.Log.MaxPayload())
			}
			js, err := jetstream.New(b.Log)
			must(t, err)
			_, err = js.AccountInfo(t.Context())
			must(t, err)
			js, err = jetstream.New(b.Fleet)
			must(t, err)
			_, err = js.AccountInfo(t.Context())
			wantError(t, err, "not enabled")
		})
	}
}

func TestBadOptionsGiveOneClearLine(t *testing.T) {
	keys, err := pki.Open(t.TempDir())
	must(t, err)
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, taken.Close()) }()
	const anyPort = "127.0.0.1:0"
	for _, c := range []struct {
		options bus.Options
		want    string
	}{
		{bus.Options{Listen: taken.Addr().String()}, taken.Addr().String() + ": bind"},
		{bus.Options{Listen: anyPort, WebSocketListen: taken.Addr().String()}, taken.Addr().String() + ": bind"},
		{bus.Options{Listen: "4222"}, "not HOST:PORT"},
		{bus.Options{Listen: anyPort, Advertise: []string{"http://localhost:1"}}, "not tls://"},
		{bus.Options{Listen: anyPort, Advertise: []string{"tls://localhost:1", "wss://localhost:2"}}, "all tls:// or all wss://"},
		{bus.Options{URL: bustest.StartCluster(t, 1).URL()}, "made from this hub's keys"},
	} {
		c.options.Keys, c.options.StoreDir = keys, t.TempDir()
		_, err := bus.Open(t.Context(), c.options)
		wantError(t, err, c.want)
	}
}

func TestUnsafeExternalSettingsAreRefused(t *testing.T) {
	for want, adjust := range map[string]func(*server.Options){
		"sync_interval": func(o *server.Options) { o.SyncAlways = false },
		"max_payload":   func(o *server.Options) { o.MaxPayload = 1 << 20 },
		"max_msgs":      func(o *server.Options) { o.JetStreamLimits.MaxBatchSize = 0 },
	} {
		c := bustest.StartCluster(t, 1, adjust)
		_, err := bus.Open(t.Context(), bus.Options{Keys: c.Keys, URL: c.URL()})
		wantError(t, err, want)
	}
}
