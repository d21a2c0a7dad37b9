package eventlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/services/internal/log/base"
	"github.com/pennant-fleet/pennant/services/internal/log/packed"
	"github.com/pennant-fleet/pennant/services/internal/log/streams"
)

const (
	// blockSize is the most that NATS puts in one file, unless a single message is
	// larger. A purge removes whole files only: it leaves the dropped messages in
	// the one where it ends. So a compaction purges a block's worth more than it
	// drops, and keeps those events in the base.
	blockSize = 8 << 20
	// leastStored is less than NATS stores of any event apart from its data.
	leastStored = 200
)

// Start is what a log's history can start with.
type Start struct {
	Origin base.Origin
	// Checkpoint writes the state at the origin.
	Checkpoint func(io.Writer) error
	// Objects are that state's large objects; see packed.Large.
	Objects [][]byte
}

// bridgeAfter returns the stored events after a sequence, through the first that
// is sure to be in a later file of NATS. It reports false if there is none yet.
func (l *Log) bridgeAfter(ctx context.Context, seq uint64) (bridge []base.Bridged, whole bool, _ error) {
	first, last, err := l.Bounds(ctx)
	if err != nil {
		return nil, false, err
	}
	size := 0
	old, err := l.Base(ctx)
	if old != nil && seq >= old.Seq && seq < old.Through {
		// All of these stay, since the stream no longer has them.
		if bridge, err = old.Bridge(ctx); err == nil {
			bridge = append([]base.Bridged{}, bridge[seq-old.Seq:]...)
		}
		for _, e := range bridge {
			size += e.Size
		}
	}
	if err != nil || size > blockSize {
		return bridge, true, err
	}
	var series packed.Series
	for e, err := range l.read(ctx, seq+uint64(len(bridge))+1, last, asStored) {
		if err != nil {
			return nil, false, err
		}
		kept := base.Bridged{Event: e, Size: leastStored + len(e.Raw)}
		if e.Data != nil || e.Seq < first { // It is from the archive, and whole.
			kept = base.Bridged{Event: series.Pack(e), Size: leastStored}
		}
		kept.Raw = bytes.Clone(packed.Unpadded(kept.Raw))
		bridge, size = append(bridge, kept), size+kept.Size
		if size > blockSize {
			return bridge, true, nil
		}
	}
	return bridge, false, nil
}

// padded returns the stored form of the event that begins a compaction. If the
// last dropped event may be in the file that NATS is still writing, the event
// is made so large that NATS must begin another. Several servers also keep
// recent events in their Raft logs, which a message of this size makes them cut.
func (l *Log) padded(ctx context.Context, raw []byte, through uint64) ([]byte, error) {
	if l.replicas == 1 {
		if _, whole, err := l.bridgeAfter(ctx, through); whole || err != nil {
			return raw, err
		}
	}
	return packed.Padded(raw, blockSize), nil
}

// Rebase stores a new start of history, for the compaction that the event id
// began. Readers go by it at once; Tidy then removes what came before.
func (l *Log) Rebase(ctx context.Context, id uint64, start Start) error {
	bridge, whole, err := l.bridgeAfter(ctx, start.Origin.Seq)
	if err != nil {
		return err
	}
	if !whole {
		return errors.New("another compaction has come in between")
	}
	return l.writeBase(ctx, id, start, bridge)
}

func (l *Log) writeBase(ctx context.Context, id uint64, start Start, bridge []base.Bridged) error {
	w, err := l.bases.Create(ctx, id, start.Origin, l.Guard)
	if err != nil {
		return err
	}
	if err := l.fillBase(ctx, w, start, bridge); err != nil {
		// This gives the space back if the disk is full. Otherwise the next compaction does.
		return errors.Join(err, l.bases.Drop(context.WithoutCancel(ctx), id))
	}
	return w.Finish(ctx)
}

func (l *Log) fillBase(ctx context.Context, w *base.Writer, start Start, bridge []base.Bridged) error {
	if err := w.Checkpoint(ctx, start.Checkpoint); err != nil {
		return err
	}
	if err := w.Bridge(ctx, bridge); err != nil {
		return err
	}
	for _, doc := range start.Objects {
		if err := w.Object(ctx, doc); err != nil {
			return err
		}
	}
	return nil
}

// Tidy removes all that the compaction id has dropped, or the last one before
// it, from NATS and from the archive. Every process may call it, at any time.
func (l *Log) Tidy(ctx context.Context, id uint64) error {
	b, err := l.bases.Newest(ctx, id)
	if b == nil {
		return err
	}
	first, _, err := l.Bounds(ctx)
	if err == nil && first <= b.Through {
		err = streams.Retry(ctx, func(ctx context.Context) error { return l.stream.Purge(ctx, jetstream.WithPurgeSequence(b.Through+1)) })
	}
	if err != nil {
		return fmt.Errorf("remove the dropped events from NATS: %w", err)
	}
	return errors.Join(l.bases.DropBelow(ctx, b.ID), l.tidyArchive(b))
}

// Erase removes a log and its bases, for a restore that starts over.
func Erase(ctx context.Context, js jetstream.JetStream) error {
	if err := js.DeleteStream(ctx, StreamName); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	return (&base.Store{JS: js}).DropBelow(ctx, math.MaxUint64)
}
