package eventlog

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// noteHeader carries an event's Note.
const noteHeader = "Pennant-Note"

// Notes passes on, in order, the notes of the events that a service has appended
// since a time. It reads no event's data.
func (l *Log) Notes(ctx context.Context, source string, since time.Time, each func(seq uint64, note string)) error {
	feed, err := l.openFeed(ctx, StreamName, jetstream.ConsumerConfig{
		FilterSubject: subjectPrefix + source, DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &since, HeadersOnly: true,
	})
	if err != nil {
		return err
	}
	defer feed.close()
	for left := feed.backlog; left > 0; {
		message, err := feed.next(ctx)
		if err != nil {
			return err
		}
		meta, err := message.Metadata()
		if err != nil {
			return err
		}
		each(meta.Sequence.Stream, message.Header.Get(noteHeader))
		left = min(left-1, meta.NumPending)
	}
	return nil
}
