package latest

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
)

const (
	// deletionLife is how long the mark of a deletion stays in the stream. A mirror
	// that has been out of touch for half of that reads the whole store again.
	deletionLife = 10 * time.Minute
	// quiet is how long a mirror waits for a message before it looks around.
	quiet = 3 * time.Second
)

// Entry is one version of a key's value. It never changes.
type Entry[T any] struct {
	Key     string
	Version uint64
	// Time is when NATS stored it.
	Time  time.Time
	Value *T
}

// Observer follows a mirror. No Read runs during a call, which must be quick.
type Observer[T any] interface {
	// Loaded says that the mirror has come to a version without telling how.
	Loaded(version uint64)
	// Changed tells of a later write. Before is nil for a new key, and after for a
	// deletion. A value that was overwritten at once may be left out.
	Changed(version uint64, before, after *Entry[T])
}

// Mirror is a copy of a store in memory.
type Mirror[T any] struct {
	*Store[T]
	observer Observer[T]

	mu      sync.RWMutex
	entries map[string]*Entry[T]
	// deletions holds when each mark of a deletion arrived, by version.
	deletions map[uint64]time.Time
	// version is that of the last message, and wanted the highest that a Sync has waited for.
	version, wanted uint64
	// skips counts the times that a message was overwritten before it arrived.
	skips  int
	loaded bool
	// moved is closed and replaced whenever version changes.
	moved chan struct{}
}

// Mirror returns a mirror of the store, which Run fills. The observer may be nil.
func (s *Store[T]) Mirror(observer Observer[T]) *Mirror[T] {
	m := &Mirror[T]{Store: s, observer: observer}
	m.empty()
	return m
}

func (m *Mirror[T]) empty() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries, m.deletions, m.loaded = map[string]*Entry[T]{}, map[uint64]time.Time{}, false
	m.skips++
	m.moveTo(m.offset)
}

func (m *Mirror[T]) moveTo(version uint64) {
	if m.moved != nil {
		close(m.moved)
	}
	m.version, m.moved = version, make(chan struct{})
}

// Read calls read with the entries and their version, which hold still meanwhile.
// Call Sync first, unless an old value will do.
func (m *Mirror[T]) Read(read func(entries map[string]*Entry[T], version uint64)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	read(m.entries, m.version)
}

// Sync waits until the mirror has every write acknowledged before the call, or a later one.
func (m *Mirror[T]) Sync(ctx context.Context) error {
	for {
		m.mu.RLock()
		skips := m.skips
		m.mu.RUnlock()
		head, err := m.head(ctx)
		if err != nil {
			return err
		}
		for moved := m.want(head); moved != nil; moved = m.want(head) {
			select {
			case <-moved:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		// A write that was skipped meanwhile is replaced by one that may lie beyond head.
		if m.settle(skips) {
			return nil
		}
	}
}

// want returns a channel to wait on, or nil if the mirror has a version.
func (m *Mirror[T]) want(version uint64) <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wanted = max(m.wanted, version)
	if m.version >= version {
		return nil
	}
	return m.moved
}

func (m *Mirror[T]) settle(skips int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.skips != skips {
		return false
	}
	if !m.loaded && m.observer != nil {
		m.observer.Loaded(m.version)
	}
	m.loaded = true
	return true
}

// Run keeps the mirror up with the store until ctx ends.
func (m *Mirror[T]) Run(ctx context.Context) error {
	var clearing sync.WaitGroup
	defer clearing.Wait()
	clearing.Go(func() { m.clearDeletions(ctx) })
	for inTouch := time.Now(); ; {
		if time.Since(inTouch) > deletionLife/2 {
			m.empty()
			inTouch = time.Now()
		}
		err := m.follow(ctx, &inTouch)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
			slog.Debug("reading the latest values again", "store", m.options.Name, "err", err)
		}
	}
}

var errBehind = errors.New("the consumer has lost messages or fallen behind")

// follow reads through one consumer. The client's ordered consumer takes too
// long to get over the loss of its server for a Lease to be renewed in time.
func (m *Mirror[T]) follow(ctx context.Context, inTouch *time.Time) error {
	creating, cancel := context.WithTimeout(ctx, quiet)
	defer cancel()
	var from uint64
	m.Read(func(_ map[string]*Entry[T], version uint64) { from = version - m.offset + 1 })
	consumer, err := m.stream.CreateConsumer(creating, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from,
		AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: 30 * time.Second, Replicas: 1, MemoryStorage: true,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullHeartbeat(time.Second), jetstream.PullMaxMessages(100))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for delivered := uint64(0); time.Since(*inTouch) <= deletionLife/2; {
		wasBehind := m.behind()
		message, err := messages.Next(jetstream.NextMaxWait(quiet))
		if errors.Is(err, nats.ErrTimeout) {
			if wasBehind {
				return errBehind
			}
			// Silence proves nothing, since the consumer's server may be cut off.
			if head, err := m.head(ctx); err == nil && m.want(head) == nil {
				*inTouch = time.Now()
			}
			continue
		}
		if err != nil {
			return err
		}
		meta, err := message.Metadata()
		if err != nil {
			return err
		}
		delivered++
		if meta.Sequence.Consumer != delivered {
			return errBehind
		}
		if time.Since(*inTouch) <= deletionLife/2 {
			m.take(message, meta)
			*inTouch = time.Now()
		}
	}
	return errBehind
}

func (m *Mirror[T]) behind() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.wanted > m.version
}

func (m *Mirror[T]) take(message jetstream.Msg, meta *jetstream.MsgMetadata) {
	key, _ := events.TokenName(strings.TrimPrefix(message.Subject(), m.prefix())) // The store made the token.
	version := m.offset + meta.Sequence.Stream
	// A value that cannot be read counts as deleted.
	after := &Entry[T]{Key: key, Version: version, Time: meta.Timestamp}
	if json.Unmarshal(message.Data(), &after.Value) != nil {
		after = nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.entries[key]
	if after == nil {
		delete(m.entries, key)
		m.deletions[version] = time.Now()
	} else {
		m.entries[key] = after
	}
	if version != m.version+1 {
		m.skips++
	}
	m.moveTo(version)
	if m.loaded && m.observer != nil && before != after {
		m.observer.Changed(version, before, after)
	}
}

func (m *Mirror[T]) clearDeletions(ctx context.Context) {
	for {
		// This also ends a load that no reader has waited for. If it fails, the next round tries again.
		if m.Sync(ctx) == nil {
			m.clearDeletionsBefore(ctx, time.Now().Add(-deletionLife))
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Minute):
		}
	}
}

// clearDeletionsBefore removes old marks from the stream. The newest message
// stays, since Sync waits for it.
func (m *Mirror[T]) clearDeletionsBefore(ctx context.Context, limit time.Time) {
	m.mu.RLock()
	deletions, newest := maps.Clone(m.deletions), m.version
	m.mu.RUnlock()
	for version, seen := range deletions {
		if version == newest || seen.After(limit) {
			continue
		}
		// Only a lack of answer is worth another try: any refusal means that the mark is gone.
		if err := m.stream.DeleteMsg(ctx, version-m.offset); err != nil && !errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
			return
		}
		m.mu.Lock()
		delete(m.deletions, version)
		m.mu.Unlock()
	}
}
