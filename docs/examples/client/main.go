// Command client shows the three uses of the events package. It finds the hub
// through $KUBECONFIG.
//
//	go run ./docs/examples/client publish
//	go run ./docs/examples/client subscribe east
//	go run ./docs/examples/client replay
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/pennant-fleet/pennant/events"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	hub, err := events.Connect(ctx, "") // a kubeconfig's path, or where kubectl looks
	if err != nil {
		return err
	}
	defer hub.Close()

	switch {
	case len(args) == 1 && args[0] == "publish":
		return publish(ctx, hub)
	case len(args) == 2 && args[0] == "subscribe":
		return subscribe(ctx, hub, args[1])
	case len(args) == 1 && args[0] == "replay":
		return replay(ctx, hub)
	}
	return errors.New("usage: client publish | subscribe CLUSTER | replay")
}

func publish(ctx context.Context, hub *events.Client) error {
	answer, err := hub.Publish(ctx, &events.Apply{Objects: []json.RawMessage{
		[]byte(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "greeting"}, "data": {"text": "hello"}}`),
	}})
	if err != nil {
		return err // after a refusal, answer.Errors has each object, field and reason
	}
	fmt.Println(answer.Results[0].Key, answer.Results[0].Action, "at", answer.Seq)
	return nil
}

// subscribe returns once the cluster has been given anything.
func subscribe(ctx context.Context, hub *events.Client, cluster string) error {
	for update, err := range hub.Subscribe(ctx, events.StreamRequest{Cluster: cluster, Snapshot: true}) {
		if err != nil {
			return err
		}
		for _, assignment := range update.Assignments {
			fmt.Println(cluster, "runs revision", assignment.Revision, "of", assignment.Placement)
		}
		if len(update.Assignments) > 0 {
			break
		}
	}
	return nil
}

func replay(ctx context.Context, hub *events.Client) error {
	for e, err := range hub.Replay(ctx, events.ReplayOptions{Types: []string{"object", "released"}}) {
		if err != nil {
			return err
		}
		switch d := e.Data.(type) {
		case *events.ObjectApplied:
			fmt.Println(e.Seq, e.Author, "applied", d.Key)
		case *events.Released:
			fmt.Println(e.Seq, d.Placement, "went to", d.Clusters())
		}
	}
	return nil
}
