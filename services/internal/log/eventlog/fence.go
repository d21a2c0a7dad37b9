package eventlog

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// trimmed reports whether the stream no longer holds a sequence. A subject
// whose events are all trimmed counts as never written.
func (l *Log) trimmed(ctx context.Context, seq uint64) bool {
	first, _, err := l.Bounds(ctx)
	return err == nil && seq < first
}

// fenceAnew guards the write of a service that has no event in the stream. If
// the stream has been trimmed, another replica's write may have gone with it.
// So the writer must have folded all that is gone, and the write expects the
// whole stream to be as it was when that was checked. It reports whether it does.
func (l *Log) fenceAnew(ctx context.Context, message *nats.Msg, basis uint64) (wholeStream bool, _ error) {
	first, last, err := l.Bounds(ctx)
	if err != nil || first <= 1 {
		return false, err
	}
	if basis+1 < first {
		return false, ErrConflict
	}
	switch _, err := l.stream.GetLastMsgForSubject(ctx, message.Subject); {
	case err == nil:
		return false, ErrConflict
	case !errors.Is(err, jetstream.ErrMsgNotFound):
		return false, err
	}
	message.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(last, 10))
	return true, nil
}
