// Package base stores the start of a log whose earlier history has been dropped.
//
// A base is a stream of its own, so that NATS replicates it like the log and
// removes all its files when a later one replaces it. It holds three things:
//
//   - the checkpoint at which history starts;
//   - the bridge: the first events after that. NATS frees only whole blocks, so
//     these must leave the log's stream along with the dropped events;
//   - the large objects of the checkpoint, which later events are deltas to.
//
// Each is compressed and cut into messages. The last message is the index, and
// a stream that lacks it is not a base.
package base

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/log/packed"
	"github.com/pennant-fleet/pennant/services/internal/log/zstdio"
)

// Prefix starts the name of each base's stream. Its id follows.
const Prefix = "PENNANT_BASE_"

const format = "pennant-base/1"

// ErrIncomplete marks a stream whose writing has not ended, or never will.
var ErrIncomplete = errors.New("the base is incomplete")

// Origin is the point at which a log's history starts: the last event that was
// dropped. It is zero if none was.
type Origin struct {
	events.Cursor
	Time time.Time `json:"time,omitzero"`
}

// span is a run of messages.
type span struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

type index struct {
	Format     string                 `json:"format"`
	Origin     Origin                 `json:"origin"`
	Through    uint64                 `json:"through"`
	Checkpoint span                   `json:"checkpoint"`
	Bridge     span                   `json:"bridge"`
	Objects    map[events.Digest]span `json:"objects"`
}

// Bridged is an event of the bridge, in its stored form.
type Bridged struct {
	*events.Event
	// Size is no more than the space that it took in the log's stream.
	Size int
}

// Get returns the data of one message of a base's stream.
type Get func(ctx context.Context, seq uint64) ([]byte, error)

// Base is a stored base. It is safe for concurrent use.
type Base struct {
	// ID orders bases. It is the sequence of the event that began the compaction.
	ID uint64
	Origin
	// Through is the last event of the bridge.
	Through uint64

	index index
	get   Get

	mu     sync.Mutex
	bridge []Bridged
}

// Read opens the base in a stream that ends at the message last.
func Read(ctx context.Context, id, last uint64, get Get) (*Base, error) {
	if last == 0 {
		return nil, ErrIncomplete
	}
	data, err := get(ctx, last)
	if err != nil {
		return nil, err
	}
	var i index
	if json.Unmarshal(data, &i) != nil || i.Format == "" {
		return nil, ErrIncomplete
	}
	if i.Format != format {
		return nil, fmt.Errorf("the start of history is stored as %s, which needs a later release of Pennant", i.Format)
	}
	return &Base{ID: id, Origin: i.Origin, Through: i.Through, index: i, get: get}, nil
}

// Checkpoint calls read with the checkpoint's text.
func (b *Base) Checkpoint(ctx context.Context, read func(*bufio.Reader) error) error {
	return b.read(ctx, b.index.Checkpoint, read)
}

// Object returns a version from before the start of history, or nil if the base lacks it.
func (b *Base) Object(ctx context.Context, ref packed.Ref) (doc []byte, _ error) {
	at, held := b.index.Objects[ref.Digest]
	if !held {
		return nil, nil
	}
	err := b.read(ctx, at, func(r *bufio.Reader) (err error) {
		doc, err = io.ReadAll(r)
		return err
	})
	return doc, err
}

// Bridge returns the events after the origin, through Through. Callers share
// them and must not change them.
func (b *Base) Bridge(ctx context.Context) ([]Bridged, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bridge != nil {
		return b.bridge, nil
	}
	bridge := make([]Bridged, b.Through-b.Seq)
	err := b.read(ctx, b.index.Bridge, func(lines *bufio.Reader) error {
		for i := range bridge {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return err
			}
			size, line, _ := bytes.Cut(line, []byte(" "))
			if bridge[i].Size, err = strconv.Atoi(string(size)); err != nil {
				return err
			}
			if bridge[i].Event, err = packed.ParseLine(line); err != nil {
				return err
			}
			bridge[i].Data = nil // Each reader decodes a copy of its own.
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	b.bridge = bridge
	return bridge, nil
}

func (b *Base) read(ctx context.Context, at span, read func(*bufio.Reader) error) error {
	if err := zstdio.Read(&messages{ctx: ctx, get: b.get, left: at}, read); err != nil {
		return fmt.Errorf("read the start of history from %s: %w", name(b.ID), err)
	}
	return nil
}

// messages reads a span as one run of bytes.
type messages struct {
	ctx  context.Context
	get  Get
	left span
	data []byte
}

func (m *messages) Read(p []byte) (n int, err error) {
	if len(m.data) == 0 {
		if m.left.First > m.left.Last {
			return 0, io.EOF
		}
		if m.data, err = m.get(m.ctx, m.left.First); err != nil {
			return 0, err
		}
		m.left.First++
	}
	n = copy(p, m.data)
	m.data = m.data[n:]
	return n, nil
}
