package streams_test

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/services/internal/log/streams"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
)

// Without the tag the leader refuses, as it does until it has heard from every server.
func TestANewStreamWaitsForItsServers(t *testing.T) {
	cluster := bustest.StartCluster(t, 3)
	js, err := jetstream.New(cluster.Connect(t))
	if err != nil {
		t.Fatal(err)
	}
	opened := make(chan error, 1)
	go func() {
		_, err := streams.Open(t.Context(), js, jetstream.StreamConfig{Name: "new", Placement: &jetstream.Placement{Tags: []string{"late"}}})
		opened <- err
	}()
	select {
	case err := <-opened:
		t.Fatalf("Open did not wait, and gave %v", err)
	case <-time.After(time.Second):
	}
	cluster.Tag(t, 2, "late")
	if err := <-opened; err != nil {
		t.Fatal(err)
	}
}
