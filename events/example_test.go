package events_test

import (
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/pennant-fleet/pennant/events"
)

// This follows each release of one placement, through restarts of the hub. The
// repository's docs/examples/client is a whole program that also publishes and
// subscribes.
func ExampleClient_Replay() {
	ctx := context.Background()
	hub, err := events.Connect(ctx, "admin.kubeconfig")
	if err != nil {
		log.Fatal(err)
	}
	defer hub.Close()
	for e, err := range hub.Replay(ctx, events.ReplayOptions{Placement: "web", Follow: true}) {
		if err != nil {
			log.Fatal(err)
		}
		if released, ok := e.Data.(*events.Released); ok {
			fmt.Println(e.Time, released.Clusters())
		}
	}
}

func ExampleReadLines() {
	exported := strings.NewReader(`{"specversion":"1.0","id":"api-6-0","type":"dev.pennant.object.deleted.v1","source":"api",` +
		`"authid":"alice","sequence":"00000000000000000007","data":{"key":"ConfigMap/shop/settings"}}`)
	for e, err := range events.ReadLines(exported) {
		if err != nil {
			log.Fatal(err)
		}
		if deleted, ok := e.Data.(*events.ObjectDeleted); ok {
			fmt.Println(e.Seq, e.Author, "deleted", deleted.Key.Name())
		}
	}
	// Output: 7 alice deleted settings
}
