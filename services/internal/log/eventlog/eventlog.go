// Package eventlog stores the log in one JetStream stream, with a subject for
// each service that writes to it.
package eventlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/services/internal/log/streams"
)

const (
	// StreamName is the JetStream stream that holds the log.
	StreamName    = "PENNANT_LOG"
	subjectPrefix = "log."
)

// Log is the log. It is safe for concurrent use.
type Log struct {
	// ArchiveDir holds the events that were trimmed from the stream.
	ArchiveDir string
	// Guard, if set, can refuse an append before it is tried.
	Guard func() error

	js       jetstream.JetStream
	stream   jetstream.Stream
	replicas int
}

// Open opens the log, creating it with the given number of replicas.
func Open(ctx context.Context, conn *nats.Conn, replicas int) (*Log, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	stream, err := streams.Open(ctx, js, jetstream.StreamConfig{
		Name: StreamName, Subjects: []string{subjectPrefix + "*"}, Replicas: replicas,
		// No compression: after a crash, NATS 2.15 can compress a block that it
		// then appends to, which leaves the block unreadable.
		Storage: jetstream.FileStorage,
		Discard: jetstream.DiscardNew, DenyDelete: true, AllowAtomicPublish: true,
	})
	if err != nil {
		return nil, fmt.Errorf("open the log: %w", err)
	}
	return &Log{js: js, stream: stream, replicas: stream.CachedInfo().Config.Replicas}, nil
}

// electionPatience is how long Bounds waits for NATS to elect a leader.
const electionPatience = 10 * time.Second

// Bounds returns the first and last sequences that the stream holds. A question
// to a server that has just gone gets no answer, so it asks again for a while.
func (l *Log) Bounds(ctx context.Context) (first, last uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, electionPatience)
	defer cancel()
	for {
		if first, last, err = l.askBounds(ctx); err == nil || errors.Is(err, nats.ErrConnectionClosed) {
			return first, last, err
		}
		select {
		case <-ctx.Done():
			return 0, 0, fmt.Errorf("the log does not answer; most of its NATS servers must be up: %w", err)
		case <-time.After(2 * retryPause):
		}
	}
}

func (l *Log) askBounds(ctx context.Context) (first, last uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	// Stream.Info caches its answer in the handle, which is not safe to share.
	stream, err := l.js.Stream(ctx, StreamName)
	if err != nil {
		return 0, 0, err
	}
	info := stream.CachedInfo()
	if info.Cluster != nil && l.replicas > 1 && info.Cluster.Leader == "" {
		return 0, 0, errors.New("it has no leader")
	}
	return info.State.FirstSeq, info.State.LastSeq, nil
}

// BatchFrom is the number of events from which one atomic batch is quicker
// than single appends. One server pays several syncs for each batch.
func (l *Log) BatchFrom() int {
	if l.replicas > 1 {
		return 2
	}
	return 16
}
