package checkpoint

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/base"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/log/packed"
)

// OriginOf returns the origin of a history that starts with a state.
func OriginOf(s *state.State) base.Origin { return base.Origin{Cursor: s.Cursor, Time: s.Time} }

// StartOf returns what a log needs to start its history with a state.
func StartOf(s *state.State) eventlog.Start {
	start := eventlog.Start{Origin: OriginOf(s), Checkpoint: func(w io.Writer) error { return Write(w, s) }}
	for _, o := range s.Objects {
		if len(o.JSON) >= packed.Large {
			start.Objects = append(start.Objects, o.JSON)
		}
	}
	return start
}

// OfBase returns the state with which a log's history starts.
func OfBase(ctx context.Context, b *base.Base) (s *state.State, _ error) {
	err := b.Checkpoint(ctx, func(r *bufio.Reader) (err error) {
		s, err = Read(r)
		return err
	})
	return s, err
}

// Export writes the checkpoint with which a history starts as an export or a
// backup has it: a structured CloudEvent for each line of its text.
func Export(w io.Writer, origin base.Origin, text func(io.Writer) error) error {
	return text(&exporter{out: w, origin: origin})
}

// TextOf returns the function that writes a base's checkpoint, for Export.
func TextOf(ctx context.Context, b *base.Base) func(io.Writer) error {
	return func(w io.Writer) error {
		return b.Checkpoint(ctx, func(r *bufio.Reader) error {
			_, err := io.Copy(w, r)
			return err
		})
	}
}

type exporter struct {
	out    io.Writer
	origin base.Origin
	line   []byte
	parts  int
}

func (x *exporter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		x.line = append(x.line, piece...)
		line, whole := bytes.CutSuffix(x.line, []byte("\n"))
		if !whole {
			break
		}
		e := &events.Event{
			ID: fmt.Sprintf("checkpoint-%d-%d", x.origin.Seq, x.parts), Source: "checkpoint",
			Time: x.origin.Time, Seq: x.origin.Seq, Data: &events.CheckpointPart{Part: line},
		}
		if err := e.Encode(); err != nil {
			return 0, err
		}
		if _, err := x.out.Write(packed.AppendLine(nil, e)); err != nil {
			return 0, err
		}
		x.line, x.parts = x.line[:0], x.parts+1
	}
	return len(p), nil
}

// Opening collects the checkpoint with which an export or a backup may begin.
type Opening struct{ text bytes.Buffer }

// Take keeps an event if it is a part of the checkpoint, and reports whether it is.
func (o *Opening) Take(e *events.Event) bool {
	data, isPart := e.Data.(*events.CheckpointPart)
	if isPart {
		o.text.Write(data.Part)
		o.text.WriteByte('\n')
	}
	return isPart
}

// State returns the checkpoint's state, or that of an empty log if there were no
// parts. It uses the parts up.
func (o *Opening) State() (*state.State, error) {
	if o.text.Len() == 0 {
		return state.New(), nil
	}
	defer func() { o.text = bytes.Buffer{} }()
	return Read(bufio.NewReader(&o.text))
}
