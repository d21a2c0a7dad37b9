package eventlog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/services/internal/log/base"
	"github.com/pennant-fleet/pennant/services/internal/log/packed"
)

// CompactedError is the answer to a request for history that has been dropped.
type CompactedError struct{ Origin base.Origin }

func (e *CompactedError) Error() string {
	return fmt.Sprintf("history starts with the checkpoint at event %d, of %s; all before it was compacted",
		e.Origin.Seq, e.Origin.Time.UTC().Format(time.RFC3339))
}

// Unwrap makes the API answer with 410 Gone.
func (e *CompactedError) Unwrap() error { return apierrors.NewResourceExpired(e.Error()) }

// Base returns the start of history, or nil if the log has every event.
func (l *Log) Base(ctx context.Context) (*base.Base, error) {
	b, err := l.bases.Newest(ctx, math.MaxUint64)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return b, err
}

// Origin returns the point at which history starts. It is zero if the log has every event.
func (l *Log) Origin(ctx context.Context) (base.Origin, error) {
	b, err := l.Base(ctx)
	if b == nil {
		return base.Origin{}, err
	}
	return b.Origin, nil
}

func (l *Log) baseObject(ctx context.Context, ref packed.Ref) ([]byte, error) {
	b, err := l.Base(ctx)
	if b == nil {
		return nil, err
	}
	return b.Object(ctx, ref)
}

// fromBefore reads on through the last event that the stream lacks: from the
// bridge, and then from the archive.
func (r *reader) fromBefore(ctx context.Context, last uint64) error {
	b, err := r.log.Base(ctx)
	switch {
	case err != nil:
		return interruption{err}
	case b == nil || r.next > b.Through:
		err := r.archived(ctx, last)
		if errors.Is(err, ErrDamaged) {
			// A compaction may just have taken the events from the archive.
			if newest, _ := r.log.Base(ctx); newest != nil && r.next <= newest.Through {
				return r.fromBefore(ctx, last)
			}
		}
		return err
	case r.next <= b.Seq:
		return &CompactedError{b.Origin}
	}
	bridge, err := b.Bridge(ctx)
	if err != nil {
		if newest, _ := r.log.Base(ctx); newest != b {
			return interruption{err}
		}
		return errors.Join(ErrDamaged, err)
	}
	for r.next <= min(b.Through, r.through) {
		e := *bridge[r.next-b.Seq-1].Event
		if err := r.emitStored(ctx, &e); err != nil {
			return err
		}
	}
	return nil
}
