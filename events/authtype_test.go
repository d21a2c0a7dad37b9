package events_test

import (
	"testing"

	"github.com/pennant-fleet/pennant/events"
)

func TestAnAuthorComesWithItsType(t *testing.T) {
	for author, want := range map[string]string{
		"": "", "alice": "user", "system:serviceaccount:ci:deploy": "service_account", "system:apiserver": "system",
	} {
		e := &events.Event{ID: "1", Source: "api", Author: author, Data: &events.ObjectDeleted{Key: "ConfigMap/shop/settings"}}
		if err := e.Encode(); err != nil {
			t.Fatal(err)
		}
		message := e.Message("")
		structured, _ := e.CloudEvent().Extensions()["authtype"].(string)
		if binary := message.Header.Get("ce-authtype"); binary != want || structured != want {
			t.Errorf("%q has the types %q and %q, want %q", author, binary, structured, want)
		}

		// This is how v0.1.0 stored the event.
		message.Header.Del("ce-authtype")
		stored, err := events.FromMessage(message.Header, message.Data)
		if err != nil {
			t.Fatal(err)
		}
		if start := (events.Position{}); start.Next(stored) != start.Next(e) || stored.Message("").Header.Get("ce-authtype") != want {
			t.Errorf("%q without a stored type reads as another event", author)
		}
	}
}
