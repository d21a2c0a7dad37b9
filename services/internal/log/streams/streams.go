// Package streams opens the hub's JetStream streams.
package streams

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// noPeers is NATS's code for too few servers to hold a stream's replicas.
	noPeers jetstream.ErrorCode = 10005
	// peerPatience is how long a new stream waits for those servers.
	peerPatience = time.Minute
)

// Open returns a stream, and creates it if need be. Servers that start along
// with the hub elect a leader before it knows them all, so it waits for that.
func Open(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := js.Stream(ctx, config.Name)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return stream, err
	}
	patience, cancel := context.WithTimeout(ctx, peerPatience)
	defer cancel()
	for {
		stream, err := js.CreateStream(ctx, config)
		if refusal, ok := errors.AsType[*jetstream.APIError](err); !ok || refusal.ErrorCode != noPeers {
			return stream, err
		}
		select {
		case <-patience.Done():
			return nil, fmt.Errorf("a new stream needs %d NATS servers to be up: %w", config.Replicas, err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

// Guard sets disk space aside for a write until release is called, or refuses the
// write. A user's write must leave more room than one of the hub's own.
type Guard func(size int, forUser bool) (release func(), err error)

// Reserve calls the guard, if there is one.
func (g Guard) Reserve(size int, forUser bool) (release func(), err error) {
	if g == nil {
		return func() {}, nil
	}
	return g(size, forUser)
}
