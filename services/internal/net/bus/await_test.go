package bus_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
)

// lines hands each log line to whoever is waiting for one.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestAHubWaitsForNATSToStart(t *testing.T) {
	cluster, logged, opened := bustest.StartCluster(t, 1), make(lines, 1), make(chan error, 1)
	cluster.Stop(0)
	go func() {
		b, err := bus.Open(t.Context(), bus.Options{Keys: cluster.Keys, URL: cluster.URL(), Logger: slog.New(slog.NewTextHandler(logged, nil))})
		if err == nil {
			b.Close()
		}
		opened <- err
	}()
	select {
	case err := <-opened:
		t.Fatalf("it did not wait: %v", err)
	case line := <-logged:
		if !strings.Contains(line, "waiting for NATS") {
			t.Errorf("it said %q", line)
		}
	}
	cluster.Restart(t, 0)
	if err := <-opened; err != nil {
		t.Fatal(err)
	}
}
