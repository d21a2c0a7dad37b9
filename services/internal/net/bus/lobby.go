package bus

import (
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// lobby holds the servers' questions about connecting clients, and gives out
// the newest first. A client gives up after a while, so in a rush the oldest
// first would mean that every answer comes too late.
type lobby struct {
	// waiting has an element for each question.
	waiting chan struct{}

	mu        sync.Mutex
	questions []question
}

type question struct {
	*nats.Msg
	asked time.Time
}

func newLobby() *lobby {
	return &lobby{waiting: make(chan struct{}, server.DEFAULT_MAX_CONNECTIONS)}
}

// add drops the question if the lobby is full. Its client tries again.
func (l *lobby) add(msg *nats.Msg) {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case l.waiting <- struct{}{}:
		l.questions = append(l.questions, question{msg, time.Now()})
	default:
	}
}

// next waits for a question that its server still wants answered. It returns
// nil once done is closed.
func (l *lobby) next(done <-chan struct{}) *nats.Msg {
	for {
		select {
		case <-l.waiting:
		case <-done:
			return nil
		}
		l.mu.Lock()
		last := len(l.questions) - 1
		newest := l.questions[last]
		l.questions[last], l.questions = question{}, l.questions[:last]
		l.mu.Unlock()
		if time.Since(newest.asked) < AdmitTimeout {
			return newest.Msg
		}
	}
}
