package bus

import (
	"testing"

	"github.com/nats-io/nats.go"
)

func TestTheLobbyGivesTheNewestFirstAndDropsTheStale(t *testing.T) {
	l, done := newLobby(), make(chan struct{})
	for _, name := range []string{"older", "stale", "newer"} {
		l.add(&nats.Msg{Subject: name})
	}
	l.questions[1].asked = l.questions[1].asked.Add(-AdmitTimeout)
	for _, want := range []string{"newer", "older"} {
		if got := l.next(done).Subject; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	close(done)
	if l.next(done) != nil {
		t.Error("an empty lobby gave a question")
	}
}
