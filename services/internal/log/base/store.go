package base

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/log/packed"
	"github.com/pennant-fleet/pennant/services/internal/log/streams"
	"github.com/pennant-fleet/pennant/services/internal/log/zstdio"
)

const (
	subjectPrefix = "base."
	messageSize   = 1 << 20
)

func name(id uint64) string { return fmt.Sprintf("%s%015d", Prefix, id) }

// Store is the bases on a NATS server. It is safe for concurrent use.
type Store struct {
	JS       jetstream.JetStream
	Replicas int

	// opened is the base that was last asked for. A base never changes.
	opened atomic.Pointer[Base]
}

// list returns the ids of the streams, highest first.
func (s *Store) list(ctx context.Context) (ids []uint64, _ error) {
	err := streams.Retry(ctx, func(ctx context.Context) error {
		ids = nil
		names := s.JS.StreamNames(ctx)
		for name := range names.Name() {
			if id, err := strconv.ParseUint(strings.TrimPrefix(name, Prefix), 10, 64); err == nil {
				ids = append(ids, id)
			}
		}
		return names.Err()
	})
	slices.Sort(ids)
	slices.Reverse(ids)
	return ids, err
}

// Newest returns the complete base with the highest id up to limit, or nil.
func (s *Store) Newest(ctx context.Context, limit uint64) (*Base, error) {
	ids, err := s.list(ctx)
	if err != nil {
		return nil, fmt.Errorf("look for the start of history: %w", err)
	}
	for _, id := range ids {
		if id > limit {
			continue
		}
		if b := s.opened.Load(); b != nil && b.ID == id {
			return b, nil
		}
		switch b, err := s.open(ctx, id); {
		case err == nil:
			s.opened.Store(b)
			return b, nil
		case !errors.Is(err, ErrIncomplete):
			return nil, fmt.Errorf("open the start of history, %s: %w", name(id), err)
		}
	}
	return nil, nil
}

func (s *Store) open(ctx context.Context, id uint64) (*Base, error) {
	var stream jetstream.Stream
	if err := streams.Retry(ctx, func(ctx context.Context) (err error) {
		stream, err = s.JS.Stream(ctx, name(id))
		return err
	}); err != nil {
		return nil, err
	}
	return Read(ctx, id, stream.CachedInfo().State.LastSeq, func(ctx context.Context, seq uint64) (data []byte, _ error) {
		err := streams.Retry(ctx, func(ctx context.Context) error {
			message, err := stream.GetMsg(ctx, seq)
			if err == nil {
				data = message.Data
			}
			return err
		})
		return data, err
	})
}

// DropBelow removes the bases, complete or not, with an id below a limit.
func (s *Store) DropBelow(ctx context.Context, limit uint64) error {
	ids, err := s.list(ctx)
	for _, id := range ids {
		if id < limit {
			err = errors.Join(err, s.Drop(ctx, id))
		}
	}
	return err
}

// Drop removes one base, if it exists.
func (s *Store) Drop(ctx context.Context, id uint64) error {
	if err := s.JS.DeleteStream(ctx, name(id)); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("remove %s: %w", name(id), err)
	}
	return nil
}

// Writer makes a base. Call Checkpoint and Bridge once, and Finish last.
type Writer struct {
	store *Store
	guard streams.Guard
	id    uint64
	index index
	// stored is the last message.
	stored uint64
}

// Create starts a base.
func (s *Store) Create(ctx context.Context, id uint64, origin Origin, guard streams.Guard) (*Writer, error) {
	_, err := streams.Open(ctx, s.JS, jetstream.StreamConfig{
		Name: name(id), Subjects: []string{fmt.Sprint(subjectPrefix, id)}, Replicas: s.Replicas,
		Storage: jetstream.FileStorage, Discard: jetstream.DiscardNew, DenyDelete: true, DenyPurge: true,
	})
	return &Writer{store: s, guard: guard, id: id, index: index{Format: format, Origin: origin, Objects: map[events.Digest]span{}}}, err
}

// Checkpoint stores the text that write writes.
func (w *Writer) Checkpoint(ctx context.Context, write func(io.Writer) error) (err error) {
	w.index.Checkpoint, err = w.write(ctx, write)
	return err
}

// Bridge stores the events that follow the origin.
func (w *Writer) Bridge(ctx context.Context, bridge []Bridged) (err error) {
	w.index.Through = w.index.Origin.Seq + uint64(len(bridge))
	w.index.Bridge, err = w.write(ctx, func(out io.Writer) error {
		for _, e := range bridge {
			if _, err := out.Write(packed.AppendLine(fmt.Append(nil, e.Size, " "), e.Event)); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

// Object stores a version of a large object, unless the base has it.
func (w *Writer) Object(ctx context.Context, doc []byte) (err error) {
	digest := events.Sum(doc)
	if _, held := w.index.Objects[digest]; !held {
		w.index.Objects[digest], err = w.write(ctx, func(out io.Writer) error {
			_, err := out.Write(doc)
			return err
		})
	}
	return err
}

// Finish stores the index. From then on, readers start from this base.
func (w *Writer) Finish(ctx context.Context) error {
	data, err := json.Marshal(w.index)
	if err != nil {
		return err
	}
	return w.publish(ctx, data)
}

func (w *Writer) write(ctx context.Context, write func(io.Writer) error) (span, error) {
	first := w.stored + 1
	out := bufio.NewWriterSize(publisher(func(data []byte) error { return w.publish(ctx, data) }), messageSize)
	err := zstdio.Write(out, write)
	if err == nil {
		err = out.Flush()
	}
	return span{first, w.stored}, err
}

func (w *Writer) publish(ctx context.Context, data []byte) error {
	release, err := w.guard.Reserve(len(data), false)
	if err != nil {
		return err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if _, err := w.store.JS.Publish(ctx, fmt.Sprint(subjectPrefix, w.id), data, jetstream.WithExpectLastSequence(w.stored)); err != nil {
		return fmt.Errorf("store the start of history: %w", err)
	}
	w.stored++
	return nil
}

// publisher makes a message of each write.
type publisher func([]byte) error

func (p publisher) Write(data []byte) (int, error) { return len(data), p(data) }
