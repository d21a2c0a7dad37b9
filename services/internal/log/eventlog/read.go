package eventlog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"math"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
)

// Forever is the end of a read that goes on following the log.
const Forever = math.MaxUint64

const (
	// maxMisses is how often a server must fail to deliver an event to count as lacking it.
	maxMisses = 3
	// shortRead is the number of events that are quicker to get one by one.
	shortRead = 16
	// idleCheck is how long a read waits before it asks whether there is more.
	idleCheck = 3 * time.Second
	// readPatience is how long a read that has an end waits for a log that is away.
	readPatience = 30 * time.Second
)

// errStopped ends a read whose caller wants no more.
var errStopped = errors.New("the read was stopped")

// interruption is a failure of NATS after which a read can go on.
type interruption struct{ error }

func (i interruption) Unwrap() error { return i.error }

// form is how far a read opens its events. Those from the archive are always decoded.
type form int

const (
	asStored form = iota
	undecoded
	decoded
)

// reader is one read. It checks every sequence, so it can start again anywhere.
type reader struct {
	log           *Log
	next, through uint64
	form          form
	yield         func(*events.Event, error) bool
	// misses counts, by server, the consumers that did not deliver the event missing.
	missing uint64
	misses  map[string]int
}

// Read yields the events from one sequence through another, from the archive
// and the stream, waiting for those that are not there yet. It ends with the
// context's error if that comes first, and with a CompactedError at an event
// that has been dropped.
func (l *Log) Read(ctx context.Context, from, through uint64) iter.Seq2[*events.Event, error] {
	return l.read(ctx, from, through, decoded)
}

// Scan is Read for a caller that needs the Data of few events, and decodes those itself.
func (l *Log) Scan(ctx context.Context, from, through uint64) iter.Seq2[*events.Event, error] {
	return l.read(ctx, from, through, undecoded)
}

func (l *Log) read(ctx context.Context, from, through uint64, form form) iter.Seq2[*events.Event, error] {
	return func(yield func(*events.Event, error) bool) {
		r := &reader{log: l, next: max(from, 1), through: through, form: form, yield: yield}
		switch err := r.run(ctx); {
		case err == nil || errors.Is(err, errStopped):
		case ctx.Err() != nil:
			yield(nil, ctx.Err())
		default:
			yield(nil, fmt.Errorf("read the log: %w", err))
		}
	}
}

func (r *reader) run(ctx context.Context) error {
	var failingSince time.Time
	for r.next <= r.through {
		before := r.next
		err := r.getFew(ctx)
		if err == nil && r.next <= r.through {
			err = r.consume(ctx)
		}
		if err == nil {
			continue
		}
		if !errors.As(err, new(interruption)) || errors.Is(err, ErrDamaged) || errors.Is(err, nats.ErrConnectionClosed) {
			return err
		}
		if r.next != before || failingSince.IsZero() {
			failingSince = time.Now()
		}
		if r.through != Forever && time.Since(failingSince) > readPatience {
			return err
		}
		slog.Debug("reading the log again", "from", r.next, "err", err)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(2 * retryPause):
		}
	}
	return nil
}

func (r *reader) emit(ctx context.Context, e *events.Event) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r.log.see(r.next)
	r.next++
	if !r.yield(e, nil) {
		return errStopped
	}
	return nil
}

func (r *reader) emitMessage(ctx context.Context, header nats.Header, data []byte) error {
	e, err := events.Undecoded(header, data)
	if err != nil {
		return fmt.Errorf("%w: event %d: %w", ErrDamaged, r.next, err)
	}
	e.Seq, e.Note = r.next, header.Get(noteHeader)
	return r.emitStored(ctx, e)
}

// emitStored is emit for an event that may be packed.
func (r *reader) emitStored(ctx context.Context, e *events.Event) (err error) {
	if r.form != asStored {
		_, err = r.log.unpack(ctx, e)
	}
	if err == nil && r.form == decoded {
		err = e.Decode()
	}
	switch _, unread := errors.AsType[unreadBase](err); {
	case err == nil:
		return r.emit(ctx, e)
	case unread && !errors.Is(err, ErrDamaged):
		return interruption{err}
	}
	return fmt.Errorf("%w: event %d: %w", ErrDamaged, r.next, err)
}

// archived reads on from the archive, which no second try can mend.
func (r *reader) archived(ctx context.Context, last uint64) error {
	err := r.fromArchive(ctx, last)
	if err == nil || errors.Is(err, errStopped) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}

// getFew serves a short read without a consumer, as far as the log has it.
func (r *reader) getFew(ctx context.Context) error {
	for r.next <= r.through && r.through-r.next < shortRead {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		message, err := r.log.stream.GetMsg(attempt, r.next)
		cancel()
		if err != nil {
			if first, _, err := r.log.Bounds(ctx); err == nil && r.next < first {
				return r.fromBefore(ctx, first-1)
			}
			return nil // a consumer waits for it
		}
		if err := r.emitMessage(ctx, message.Header, message.Data); err != nil {
			return err
		}
	}
	return nil
}

// consume reads through one consumer. The client's ordered consumer would do,
// but it takes ten seconds or more to get over the loss of its server.
func (r *reader) consume(ctx context.Context) error {
	feed, err := r.log.openFeed(ctx, StreamName, jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.next})
	if err != nil {
		return interruption{err}
	}
	defer feed.close()
	for r.next <= r.through {
		message, err := feed.next(ctx)
		if errors.Is(err, errIdle) {
			// The consumer's server may be alive and yet behind the others.
			if _, last, away := r.log.askBounds(ctx); away != nil || last < r.next {
				continue
			}
			return r.missed(ctx, feed)
		}
		if err != nil {
			return interruption{err}
		}
		meta, err := message.Metadata()
		switch {
		case err != nil:
			return err
		case meta.Sequence.Stream == r.next:
			if err := r.emitMessage(ctx, message.Header, message.Data); err != nil {
				return err
			}
		case meta.Sequence.Stream > r.next:
			return r.missed(ctx, feed)
		}
	}
	return nil
}

// missed goes on after a consumer has failed to deliver the next event. That is
// in the archive, or was lost on the way, or the consumer's server lacks it. Each
// new consumer goes to a server by chance, so trying again finds a good copy.
func (r *reader) missed(ctx context.Context, feed *feed) error {
	first, _, err := r.log.Bounds(ctx)
	if err != nil {
		return interruption{err}
	}
	if r.next < first {
		return r.fromBefore(ctx, first-1)
	}
	if r.missing != r.next {
		r.missing, r.misses = r.next, map[string]int{}
	}
	r.misses[feed.server]++
	lacking := 0
	for _, misses := range r.misses {
		if misses >= maxMisses {
			lacking++
		}
	}
	if lacking >= r.log.replicas {
		return fmt.Errorf("%w: NATS cannot deliver event %d", ErrDamaged, r.next)
	}
	return interruption{fmt.Errorf("event %d did not arrive", r.next)}
}
