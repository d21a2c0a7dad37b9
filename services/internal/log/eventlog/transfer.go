package eventlog

import (
	"context"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/log/packed"
)

// The size of the batches in which an Importer writes.
const (
	importEvents = 1000
	importBytes  = 8 << 20
)

// Importer fills an empty log with the events of another, in order.
type Importer struct {
	Log *Log
	// Pack says whether the log's feature level allows packed events.
	Pack bool

	series  packed.Series
	stored  uint64
	pending []*nats.Msg
	size    int
}

// ImportAfter makes a log whose history starts with a checkpoint, and returns
// the importer for the events after it.
func ImportAfter(ctx context.Context, conn *nats.Conn, replicas int, start Start) (*Importer, error) {
	log, err := open(ctx, conn, replicas, start.Origin.Seq+1)
	if err != nil {
		return nil, err
	}
	// With the id 0, every compaction of the new log replaces this base.
	return &Importer{Log: log, stored: start.Origin.Seq}, log.writeBase(ctx, 0, start, nil)
}

// Add takes the next event. Call Flush after the last.
func (i *Importer) Add(ctx context.Context, e *events.Event) error {
	data := e.Raw
	if i.Pack {
		data = i.series.Pack(e).Raw
	}
	i.pending = append(i.pending, messageOf(e, data))
	i.size += len(data)
	if len(i.pending) < importEvents && i.size < importBytes {
		return nil
	}
	return i.Flush(ctx)
}

// Flush returns once all that was added is on disk, each at its own sequence.
func (i *Importer) Flush(ctx context.Context) (err error) {
	if len(i.pending) == 0 {
		return nil
	}
	i.pending[0].Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(i.stored, 10))
	stored, err := i.Log.publish(ctx, i.pending)
	if err != nil {
		return fmt.Errorf("store the events after %d: %w", i.stored, err)
	}
	i.stored, i.pending, i.size = stored, nil, 0
	return nil
}
