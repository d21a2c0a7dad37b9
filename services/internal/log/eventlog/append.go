package eventlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/pennant-fleet/pennant/events"
)

// ErrConflict means that another replica of the service has appended first.
var ErrConflict = errors.New("another replica has appended to the log")

const (
	// attemptTimeout bounds one try; a large commit gets more.
	attemptTimeout = 2 * time.Second
	slowestRate    = 2 << 20 // bytes a second
	retryPause     = 50 * time.Millisecond

	// usersSource is the service that writes on users' behalf.
	usersSource = "api"

	// Three replicas answer with this while another write is in flight.
	errCodeInFlight jetstream.ErrorCode = 10164
)

// Append stores a stamped commit atomically, on condition that the last event
// of its source is still after. It returns the commit's last sequence. After
// an error that says "not confirmed", the commit may or may not be stored.
func (l *Log) Append(ctx context.Context, after uint64, commit []*events.Event) (uint64, error) {
	messages := make([]*nats.Msg, len(commit))
	for i, e := range commit {
		data, err := l.pack(ctx, e)
		if err != nil {
			return 0, err
		}
		messages[i] = messageOf(e, data)
		if e.Note != "" {
			messages[i].Header.Set(noteHeader, e.Note)
		}
	}
	// NATS stores a batch twice until it has committed it.
	release, err := l.Guard.Reserve(min(len(messages), 2)*storedSize(messages), commit[0].Source == usersSource)
	if err != nil {
		return 0, err
	}
	defer release()
	seen := l.seen.Load()
	seq, err := l.store(ctx, after, commit[0].Basis.Seq, messages)
	if err == nil && seq <= seen {
		return 0, fmt.Errorf("%w: it gave out sequence %d a second time", ErrDamaged, seq)
	}
	l.see(seq)
	return seq, err
}

func (l *Log) store(ctx context.Context, after, basis uint64, messages []*nats.Msg) (_ uint64, err error) {
	for unsure, wholeStream, began := false, false, time.Now(); ; {
		if after == 0 && !unsure {
			if wholeStream, err = l.fenceAnew(ctx, messages[0], basis); err != nil {
				return 0, err
			}
		}
		messages[0].Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(after, 10))
		seq, err := l.publish(ctx, messages)
		var refusal *jetstream.APIError
		switch {
		case err == nil:
			return seq, nil
		case errors.Is(err, nats.ErrMaxPayload):
			return 0, fmt.Errorf("append to the log: %w", err)
		case !errors.As(err, &refusal):
			// The fence makes it safe to send again: at most one try is stored.
			unsure = true
			if away := l.awaitLeader(ctx, began); away != nil {
				return 0, fmt.Errorf("the write is not confirmed and may yet be stored: %w", away)
			}
		case refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
			if !unsure && (wholeStream || after != 0 && l.trimmed(ctx, after)) {
				after = 0
				continue
			}
			if !unsure {
				return 0, ErrConflict
			}
			if seq, err = l.outcome(ctx, after, messages); err == nil || errors.Is(err, ErrConflict) {
				return seq, err
			}
			// The refusal has another cause than a write of ours, so no earlier try can land.
			unsure = !errors.Is(err, jetstream.ErrMsgNotFound)
		case refusal.ErrorCode != errCodeInFlight && !unsure:
			return 0, fmt.Errorf("the log refuses writes: %w", err)
		}
		select {
		case <-ctx.Done():
			return 0, fmt.Errorf("the write is not confirmed (%w): %w", err, ctx.Err())
		case <-time.After(retryPause):
		}
	}
}

// awaitLeader counts its patience from the write's start, so that the reason
// reaches the user before the API's own timeout does.
func (l *Log) awaitLeader(ctx context.Context, began time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, max(attemptTimeout, electionPatience-time.Since(began)))
	defer cancel()
	_, _, err := l.Bounds(ctx)
	return err
}

// storedSize is no less than the space that messages take on disk.
func storedSize(messages []*nats.Msg) (size int) {
	for _, message := range messages {
		size += len(message.Data) + 1024
	}
	return size
}

func (l *Log) publish(ctx context.Context, messages []*nats.Msg) (uint64, error) {
	size := storedSize(messages)
	timeout := attemptTimeout + time.Duration(size)*time.Second/slowestRate
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if len(messages) == 1 {
		ack, err := l.js.PublishMsg(ctx, messages[0])
		if err != nil {
			return 0, err
		}
		return ack.Sequence, nil
	}
	// Acknowledgements on the way keep a large batch within the server's queue.
	flow := jetstreamext.BatchFlowControl{AckEvery: max(1, len(messages)/(1+size>>24)), AckTimeout: timeout}
	ack, err := jetstreamext.PublishMsgBatch(ctx, l.js, messages, flow)
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

// outcome reads the log to learn whether the write that took the place after
// the fence was an earlier try of our own.
func (l *Log) outcome(ctx context.Context, after uint64, messages []*nats.Msg) (uint64, error) {
	ours := messages[0]
	stored, err := l.stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(ours.Subject))
	if err != nil {
		return 0, err
	}
	for _, name := range []string{"ce-id", "ce-time", noteHeader, RemainingHeader} {
		if stored.Header.Get(name) != ours.Header.Get(name) {
			return 0, ErrConflict
		}
	}
	if !bytes.Equal(stored.Data, ours.Data) {
		return 0, ErrConflict
	}
	return stored.Sequence + uint64(len(messages)) - 1, nil
}
