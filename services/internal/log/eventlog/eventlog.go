// Package eventlog stores the log in one JetStream stream, with a subject for
// each service that writes to it.
package eventlog

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/services/internal/log/base"
	"github.com/pennant-fleet/pennant/services/internal/log/streams"
)

const (
	// StreamName is the JetStream stream that holds the log.
	StreamName    = "PENNANT_LOG"
	subjectPrefix = "log."
	// RemainingHeader is on every message of a commit but its last.
	RemainingHeader = "ce-remaining"
)

// ErrDamaged marks a log that lacks events which it once had.
var ErrDamaged = errors.New("the log is damaged")

// Log is the log. It is safe for concurrent use.
type Log struct {
	// ArchiveDir holds the events that were trimmed from the stream.
	ArchiveDir string
	// Guard, if set, can refuse an append before it is tried.
	Guard streams.Guard
	// ConfirmLeader, if set, checks that the server which gave the log's bounds
	// still led it. Without that, bounds from three servers may be out of date.
	ConfirmLeader func(context.Context, *jetstream.ClusterInfo) error

	js       jetstream.JetStream
	stream   jetstream.Stream
	replicas int
	// seen is the highest sequence that this process has read or written.
	seen atomic.Uint64

	bases  base.Store
	fold   atomic.Pointer[Fold]
	recent recent
}

// Open opens the log, creating it with the given number of replicas.
func Open(ctx context.Context, conn *nats.Conn, replicas int) (*Log, error) {
	return open(ctx, conn, replicas, 0)
}

// open is Open. A new stream gives its first message the sequence first, unless that is 0.
func open(ctx context.Context, conn *nats.Conn, replicas int, first uint64) (*Log, error) {
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	stream, err := streams.Open(ctx, js, jetstream.StreamConfig{
		Name: StreamName, Subjects: []string{subjectPrefix + "*"}, Replicas: replicas, FirstSeq: first,
		// No compression: after a crash, NATS 2.15 can compress a block that it
		// then appends to, which leaves the block unreadable.
		Storage: jetstream.FileStorage,
		Discard: jetstream.DiscardNew, DenyDelete: true, AllowAtomicPublish: true,
	})
	if err != nil {
		return nil, fmt.Errorf("open the log: %w", err)
	}
	replicas = stream.CachedInfo().Config.Replicas
	return &Log{js: js, stream: stream, replicas: replicas, bases: base.Store{JS: js, Replicas: replicas}}, nil
}

const (
	// electionPatience is how long Bounds waits for NATS to elect a leader.
	electionPatience = 10 * time.Second
	// A follower can deliver an event just before the leader has stored it. So a
	// stream that seems too short counts as damaged only after this many answers.
	maxShortAnswers = 50
)

// Bounds returns the first and last sequences that the stream holds. The last is
// at or past every write that was acknowledged before the call. A question to a
// server that has just gone gets no answer, so it asks again for a while.
func (l *Log) Bounds(ctx context.Context) (first, last uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, electionPatience)
	defer cancel()
	for shortAnswers := 0; ; {
		first, last, err = l.askBounds(ctx)
		if err == nil || errors.Is(err, nats.ErrConnectionClosed) {
			return first, last, err
		}
		if errors.As(err, new(shortError)) {
			shortAnswers++
		}
		if shortAnswers == maxShortAnswers {
			return 0, 0, fmt.Errorf("%w: %w", ErrDamaged, err)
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
	seen := l.seen.Load()
	// Stream.Info caches its answer in the handle, which is not safe to share.
	stream, err := l.js.Stream(ctx, StreamName)
	if err != nil {
		return 0, 0, err
	}
	info := stream.CachedInfo()
	if info.Cluster != nil && l.replicas > 1 {
		if info.Cluster.Leader == "" {
			return 0, 0, errors.New("it has no leader")
		}
		if l.ConfirmLeader != nil {
			if err := l.ConfirmLeader(ctx, info.Cluster); err != nil {
				return 0, 0, err
			}
		}
	}
	if info.State.LastSeq < seen {
		return 0, 0, shortError{last: info.State.LastSeq, seen: seen}
	}
	return info.State.FirstSeq, info.State.LastSeq, nil
}

// shortError says that the stream ends before an event that it once had.
type shortError struct{ last, seen uint64 }

func (e shortError) Error() string {
	return fmt.Sprintf("it ends at event %d, and had reached event %d", e.last, e.seen)
}

func (l *Log) see(seq uint64) {
	for seen := l.seen.Load(); seq > seen && !l.seen.CompareAndSwap(seen, seq); {
		seen = l.seen.Load()
	}
}

// BatchFrom is the number of events from which one atomic batch is quicker
// than single appends. One server pays several syncs for each batch.
func (l *Log) BatchFrom() int {
	if l.replicas > 1 {
		return 2
	}
	return 16
}
