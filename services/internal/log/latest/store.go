// Package latest stores values of which only the present matters, such as Leases
// and the live status of workloads. They are replicated like the log and survive
// a restart, but have no history and are in no backup.
//
// A [Store] writes, and a [Mirror] keeps a copy in memory for reading and watching.
package latest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/log/streams"
)

const (
	// Prefix starts the name of each store's stream.
	Prefix = "PENNANT_LATEST_"
	// offsetKey names, in the stream's metadata, what is added to a sequence to make a version.
	offsetKey = "pennant.version.offset"
	// writeHeader tells a writer whose answer was lost that a message is its own.
	writeHeader = "Pennant-Write"
	// Three replicas answer with this while another write to the key is in flight.
	errCodeInFlight jetstream.ErrorCode = 10164
)

// ErrConflict means that a key's version is not the one that the writer named.
var ErrConflict = errors.New("the value was written since it was read")

// Options describe a store.
type Options struct {
	// Name is a word in lower case. Each name is a store of its own.
	Name     string
	Replicas int
	// After is below every version, if the store is new.
	After uint64
	// Guard, if set, can refuse a write before it is tried.
	Guard streams.Guard
	// ConfirmLeader is as in eventlog.Log.
	ConfirmLeader func(context.Context, *jetstream.ClusterInfo) error
}

// Store maps keys to values of the type T, which it keeps as JSON. Versions grow
// across all keys, and are never 0. It is safe for concurrent use.
type Store[T any] struct {
	options Options
	js      jetstream.JetStream
	stream  jetstream.Stream
	name    string
	offset  uint64
}

// Open opens a store, and creates it if need be.
func Open[T any](ctx context.Context, conn *nats.Conn, options Options) (_ *Store[T], err error) {
	s := &Store[T]{options: options, name: Prefix + strings.ToUpper(options.Name)}
	if s.js, err = jetstream.New(conn); err != nil {
		return nil, err
	}
	// Going by the time keeps versions growing when a restore makes the store anew.
	offset := max(options.After, uint64(time.Now().UnixMicro()))
	config := jetstream.StreamConfig{
		Name: s.name, Subjects: []string{s.prefix() + "*"}, Replicas: options.Replicas, Storage: jetstream.FileStorage,
		MaxMsgsPerSubject: 1, Metadata: map[string]string{offsetKey: strconv.FormatUint(offset, 10)},
	}
	s.stream, err = streams.Open(ctx, s.js, config)
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) { // Another process was quicker.
		s.stream, err = streams.Open(ctx, s.js, config)
	}
	if err == nil {
		s.offset, err = strconv.ParseUint(s.stream.CachedInfo().Config.Metadata[offsetKey], 10, 64)
	}
	if err != nil {
		return nil, fmt.Errorf("open the latest %s: %w", options.Name, err)
	}
	return s, nil
}

func (s *Store[T]) prefix() string { return "latest." + s.options.Name + "." }

func (s *Store[T]) subject(key string) string { return s.prefix() + events.SubjectToken(key) }

// Set stores a value, whatever the key had, and returns its version. Nil deletes the key.
func (s *Store[T]) Set(ctx context.Context, key string, value *T) (uint64, error) {
	return s.write(ctx, key, value)
}

// Swap is Set on condition that the key still has a version. The version 0 means
// that it has no value.
func (s *Store[T]) Swap(ctx context.Context, key string, version uint64, value *T) (uint64, error) {
	if version != 0 {
		if version <= s.offset {
			return 0, ErrConflict
		}
		return s.write(ctx, key, value, jetstream.WithExpectLastSequencePerSubject(version-s.offset))
	}
	for {
		var deletion uint64
		switch last, err := s.last(ctx, key); {
		case err != nil:
			return 0, err
		case last != nil && len(last.Data) > 0:
			return 0, ErrConflict
		case last != nil:
			deletion = last.Sequence
		}
		// The mark of a deletion may be cleared away meanwhile, which is no conflict.
		if written, err := s.write(ctx, key, value, jetstream.WithExpectLastSequencePerSubject(deletion)); deletion == 0 || !errors.Is(err, ErrConflict) {
			return written, err
		}
	}
}

// Seed stores a value that comes from elsewhere, unless the key has one or has
// lately been deleted. So several processes can move the same values in.
func (s *Store[T]) Seed(ctx context.Context, key string, value *T) error {
	if _, err := s.write(ctx, key, value, jetstream.WithExpectLastSequencePerSubject(0)); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil
}

// write stores a deletion as a message without data, so that mirrors learn of it.
func (s *Store[T]) write(ctx context.Context, key string, value *T, expect ...jetstream.PublishOpt) (_ uint64, err error) {
	message := &nats.Msg{Subject: s.subject(key), Header: nats.Header{writeHeader: {rand.Text()}}}
	if value != nil {
		if message.Data, err = json.Marshal(value); err != nil {
			return 0, err
		}
	}
	release, err := s.options.Guard.Reserve(message.Size(), value != nil)
	if err != nil {
		return 0, err
	}
	defer release()
	var ack *jetstream.PubAck
	tries := 0
	err = streams.Retry(ctx, func(ctx context.Context) (err error) {
		tries++
		ack, err = s.js.PublishMsg(ctx, message, expect...)
		if refusedWith(err, errCodeInFlight) {
			return jetstream.ErrNoStreamResponse // The other write decides, so ask again.
		}
		return err
	})
	switch {
	case err == nil:
		return s.offset + ack.Sequence, nil
	case !refusedWith(err, jetstream.JSErrCodeStreamWrongLastSequence):
		return 0, fmt.Errorf("store %s: %w", key, err)
	case tries == 1:
		return 0, ErrConflict
	}
	last, err := s.last(ctx, key)
	if err != nil {
		return 0, err
	}
	if last == nil || last.Header.Get(writeHeader) != message.Header.Get(writeHeader) {
		return 0, ErrConflict
	}
	return s.offset + last.Sequence, nil
}

func refusedWith(err error, code jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == code
}

// last returns a key's message, or nil.
func (s *Store[T]) last(ctx context.Context, key string) (message *jetstream.RawStreamMsg, _ error) {
	err := streams.Retry(ctx, func(ctx context.Context) (err error) {
		message, err = s.stream.GetLastMsgForSubject(ctx, s.subject(key))
		return err
	})
	if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, fmt.Errorf("read %s: %w", key, err)
	}
	return message, nil
}

// head returns the version of the last write that was acknowledged before the call.
func (s *Store[T]) head(ctx context.Context) (version uint64, _ error) {
	err := streams.Retry(ctx, func(ctx context.Context) error {
		// Stream.Info caches its answer in the handle, which is not safe to share.
		stream, err := s.js.Stream(ctx, s.name)
		if err != nil {
			return err
		}
		info := stream.CachedInfo()
		version = s.offset + info.State.LastSeq
		if info.Config.Replicas > 1 && (info.Cluster.Leader == "" || s.options.ConfirmLeader != nil && s.options.ConfirmLeader(ctx, info.Cluster) != nil) {
			return jetstream.ErrNoStreamResponse
		}
		return nil
	})
	if err != nil {
		return 0, fmt.Errorf("the latest %s cannot be read; most of the NATS servers must be up: %w", s.options.Name, err)
	}
	return version, nil
}
