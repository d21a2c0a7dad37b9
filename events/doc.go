// Package events holds Pennant's event types, their CloudEvents mapping and a
// client that publishes to a hub, follows a member's stream and replays the log.
//
// A kubeconfig is all that [Connect] needs:
//
//	hub, err := events.Connect(ctx, "admin.kubeconfig")
//
// [Client.Publish] changes objects, [Client.Subscribe] watches what a cluster
// is given, and [Client.Replay] reads the log. [ReadLines] reads an exported one.
//
// An [Event] is an envelope around one [Data] value. Switch on the type of
// Data to read it:
//
//	switch d := e.Data.(type) {
//	case *events.Released:
//		fmt.Println(d.Placement, "goes to", d.Clusters())
//	}
package events

//go:generate go run ./internal/schemagen ..
