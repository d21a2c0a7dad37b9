package eventlog

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/events"
)

// The size of the batches in which an Importer writes.
const (
	importEvents = 1000
	importBytes  = 8 << 20
)

// Export writes events as structured CloudEvents, one a line.
func (l *Log) Export(ctx context.Context, w io.Writer, from, through uint64) error {
	var line []byte
	for e, err := range l.Read(ctx, from, through) {
		if err != nil {
			return err
		}
		line = append(e.AppendJSON(line[:0]), '\n')
		if _, err := w.Write(line); err != nil {
			return err
		}
	}
	return nil
}

// Importer fills an empty log with the events of another, from the first on.
type Importer struct {
	Log *Log

	stored  uint64
	pending []*nats.Msg
	size    int
}

// Add takes the next event. Call Flush after the last.
func (i *Importer) Add(ctx context.Context, e *events.Event) error {
	// The stream numbers its messages itself.
	unnumbered := *e
	unnumbered.Seq = 0
	i.pending = append(i.pending, unnumbered.Message(subjectPrefix+e.Source))
	if i.size += len(e.Raw); len(i.pending) < importEvents && i.size < importBytes {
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
