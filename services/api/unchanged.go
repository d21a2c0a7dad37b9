package api

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

const (
	unchangedStream = "PENNANT_UNCHANGED"
	unchangedPrefix = "unchanged."
	contentHeader   = "Pennant-Content"
	// unchangedTimeout gives up on a request that a failing NATS server has lost.
	unchangedTimeout = 10 * time.Second
)

// unchanged remembers the published events that changed nothing, so that sending
// one again does not undo a later edit. They are kept out of the log, which a
// tool that applies the same manifests every minute would otherwise fill.
type unchanged struct {
	js       jetstream.JetStream
	replicas int
	// stream is nil until the first such event has made it.
	stream atomic.Pointer[jetstream.Stream]
}

// unchangedSubject names a request within one history of one log.
func unchangedSubject(s *state.State, author string, request *events.RequestID) string {
	return unchangedPrefix + string(events.Sum(fmt.Appendf(nil, "%q %d %q %q %q", s.Cursor.Log, s.Restores.FirstVersion(0), author, request.Source, request.ID)))
}

// find returns the sequence at which a request changed nothing, or 0, and its content.
func (u *unchanged) find(ctx context.Context, subject string) (served state.ServedRequest, _ error) {
	ctx, cancel := context.WithTimeout(ctx, unchangedTimeout)
	defer cancel()
	var message *jetstream.RawStreamMsg
	stream, err := u.open(ctx)
	if err == nil {
		message, err = stream.GetLastMsgForSubject(ctx, subject)
	}
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound), errors.Is(err, jetstream.ErrMsgNotFound):
		return served, nil
	case err != nil:
		return served, fmt.Errorf("look up the event's id: %w", err)
	}
	served.Content = events.Digest(message.Header.Get(contentHeader))
	served.Seq, err = strconv.ParseUint(string(message.Data), 10, 64)
	return served, err
}

func (u *unchanged) record(ctx context.Context, subject string, seq uint64, content events.Digest) error {
	ctx, cancel := context.WithTimeout(ctx, unchangedTimeout)
	defer cancel()
	_, err := u.open(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = u.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: unchangedStream, Subjects: []string{unchangedPrefix + "*"}, Replicas: u.replicas,
			Storage: jetstream.FileStorage, MaxAge: state.RequestMemory,
		})
	}
	if err == nil {
		_, err = u.js.PublishMsg(ctx, &nats.Msg{Subject: subject, Header: nats.Header{contentHeader: {string(content)}}, Data: strconv.AppendUint(nil, seq, 10)})
	}
	if err != nil {
		return fmt.Errorf("record the event's id: %w", err)
	}
	return nil
}

func (u *unchanged) open(ctx context.Context) (jetstream.Stream, error) {
	if stream := u.stream.Load(); stream != nil {
		return *stream, nil
	}
	stream, err := u.js.Stream(ctx, unchangedStream)
	if err == nil {
		u.stream.Store(&stream)
	}
	return stream, err
}
