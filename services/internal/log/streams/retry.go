package streams

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	attemptTimeout = 2 * time.Second
	// electionPatience outlasts the election that follows the loss of a server.
	electionPatience = 15 * time.Second
)

// Retry makes a request to NATS that is safe to repeat, again for as long as
// nobody answers it. That happens for a few seconds after a server is lost.
func Retry(ctx context.Context, request func(context.Context) error) error {
	for deadline := time.Now().Add(electionPatience); ; {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		err := request(attempt)
		cancel()
		if !Unanswered(err) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Unanswered reports whether a request failed for lack of a server to answer it.
func Unanswered(err error) bool {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.Code == http.StatusServiceUnavailable
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse) ||
		errors.Is(err, nats.ErrDisconnected) || errors.Is(err, nats.ErrReconnectBufExceeded)
}
