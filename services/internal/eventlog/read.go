package eventlog

import (
	"context"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
)

// Forever is the end of a read that goes on following the log.
const Forever = math.MaxUint64

// readAhead must exceed the largest event.
const readAhead = 32 << 20

// Read yields the events from one sequence through another, waiting for those
// that are not there yet. It ends with the context's error if that comes first.
func (l *Log) Read(ctx context.Context, from, through uint64) iter.Seq2[*events.Event, error] {
	return func(yield func(*events.Event, error) bool) {
		if from > through {
			return
		}
		messages, err := l.consume(ctx, max(from, 1))
		if err != nil {
			yield(nil, fmt.Errorf("read the log: %w", err))
			return
		}
		defer messages.Stop()
		defer context.AfterFunc(ctx, messages.Stop)()
		for {
			e, err := next(messages)
			if ctx.Err() != nil {
				e, err = nil, ctx.Err()
			}
			if !yield(e, err) || err != nil || e.Seq >= through {
				return
			}
		}
	}
}

func (l *Log) consume(ctx context.Context, from uint64) (jetstream.MessagesContext, error) {
	consumer, err := l.js.OrderedConsumer(ctx, StreamName, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: from,
		InactiveThreshold: 30 * time.Second,
	})
	if err != nil {
		return nil, err
	}
	// A short heartbeat finds out soon when the consumer's server has gone.
	return consumer.Messages(jetstream.PullMaxBytes(readAhead), jetstream.PullHeartbeat(time.Second))
}

func next(messages jetstream.MessagesContext) (*events.Event, error) {
	message, err := messages.Next()
	if err != nil {
		return nil, fmt.Errorf("read the log: %w", err)
	}
	meta, err := message.Metadata()
	if err != nil {
		return nil, fmt.Errorf("read the log: %w", err)
	}
	e, err := events.FromMessage(message.Headers(), message.Data())
	if err != nil {
		return nil, fmt.Errorf("read event %d: %w", meta.Sequence.Stream, err)
	}
	e.Seq = meta.Sequence.Stream
	return e, nil
}
