package eventlog

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/log/packed"
)

// recentBytes bounds the events that are kept as the bases of deltas to come.
const recentBytes = 32 << 20

// Fold is what the log needs of the state in order to pack events.
type Fold interface {
	// Packs reports whether the log's feature level allows packed events.
	Packs() bool
	// Object returns an object as far as the fold has come, and the event that
	// wrote it. The sequence is 0 if there is no such object.
	Object(events.Key) (seq uint64, doc []byte)
}

// Follow tells the log of the fold that its writers decide on. Until then it
// packs nothing. Only the first call counts.
func (l *Log) Follow(fold Fold) { l.fold.CompareAndSwap(nil, &fold) }

func (l *Log) packs() bool {
	fold := l.fold.Load()
	return fold != nil && (*fold).Packs()
}

// messageOf returns the message that stores an event with this data.
func messageOf(e *events.Event, data []byte) *nats.Msg {
	stored := *e
	// The stream numbers its messages itself.
	stored.Seq, stored.Raw = 0, data
	message := stored.Message(subjectPrefix + e.Source)
	if packed.Is(data) {
		message.Header.Set("ce-datacontenttype", packed.ContentType)
	}
	return message
}

// pack returns the stored form of an event's data.
func (l *Log) pack(ctx context.Context, e *events.Event) ([]byte, error) {
	if began, ok := e.Data.(*events.CompactionBegan); ok {
		return l.padded(ctx, e.Raw, began.Through)
	}
	// The limit is that of a whole event, since readers and checks get it whole.
	if !l.packs() || int64(len(e.Raw)) > l.js.Conn().MaxPayload() {
		return e.Raw, nil
	}
	// A compaction keeps the versions that were current at its cut, and no older ones.
	// The fence makes sure that a user's write lands while its base is current. Any
	// other event could land after an edit and a compaction, so it must stand alone.
	if e.Source != usersSource {
		stored, _ := packed.Pack(e.Raw, nil)
		return stored, nil
	}
	var versions []packed.Version
	for _, key := range packed.Keys(e.Data) {
		v := packed.Version{Key: key}
		v.Seq, v.JSON = (*l.fold.Load()).Object(key)
		if len(v.JSON) < packed.Large {
			continue
		}
		// The fold may have a version that a reader could not find, such as one
		// that was restored from a checkpoint. The event then stands alone.
		ref := v.Ref()
		if doc, depth, err := l.version(ctx, ref); err == nil && events.Sum(doc) == ref.Digest {
			v.Depth = depth
			versions = append(versions, v)
		}
	}
	stored, _ := packed.Pack(e.Raw, versions)
	return stored, nil
}

// unpack makes a stored event whole, and returns its depth.
func (l *Log) unpack(ctx context.Context, e *events.Event) (depth int, _ error) {
	head, err := packed.HeadOf(e.Raw)
	if err != nil {
		return 0, err
	}
	e.Raw, err = packed.Unpack(e.Raw, func(ref packed.Ref) ([]byte, error) {
		if ref.Seq >= e.Seq {
			return nil, nil
		}
		if fold := l.fold.Load(); fold != nil {
			if seq, doc := (*fold).Object(ref.Key); seq == ref.Seq {
				return doc, nil
			}
		}
		doc, _, err := l.version(ctx, ref)
		return doc, err
	})
	if err == nil && len(e.Raw) >= packed.Large && e.Type == appliedType {
		l.recent.put(e.Seq, unpacked{e.Raw, head.Depth}, head.Bases)
	}
	return head.Depth, err
}

var appliedType = new(events.ObjectApplied).EventType()

// unreadBase is a failure to read what a delta needs, which may pass.
type unreadBase struct{ error }

func (u unreadBase) Unwrap() error { return u.error }

// version reads a version of an object from the log. It is nil if the log lacks it.
func (l *Log) version(ctx context.Context, ref packed.Ref) (doc []byte, depth int, _ error) {
	if known, ok := l.recent.get(ref.Seq); ok {
		return ref.In(known.raw), known.depth, nil
	}
	for e, err := range l.read(ctx, ref.Seq, ref.Seq, asStored) {
		if _, dropped := errors.AsType[*CompactedError](err); dropped {
			if doc, err = l.baseObject(ctx, ref); err == nil {
				return doc, 0, nil
			}
		}
		if err != nil {
			return nil, 0, unreadBase{err}
		}
		if depth, err = l.unpack(ctx, e); err != nil {
			return nil, 0, fmt.Errorf("event %d: %w", e.Seq, err)
		}
		doc = ref.In(e.Raw)
	}
	return doc, depth, nil
}

type unpacked struct {
	raw   []byte
	depth int
}

// recent holds large object.applied events by sequence, so that a reader need
// not follow each delta back to the start of its chain.
type recent struct {
	mu     sync.Mutex
	events map[uint64]unpacked
	bytes  int
}

func (r *recent) get(seq uint64) (unpacked, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e, ok := r.events[seq]
	return e, ok
}

// put adds an event in place of those that it was a delta to.
func (r *recent) put(seq uint64, e unpacked, replaced []packed.Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	drop := func(seq uint64) {
		r.bytes -= len(r.events[seq].raw)
		delete(r.events, seq)
	}
	drop(seq)
	for _, ref := range replaced {
		drop(ref.Seq)
	}
	// Dropping by chance keeps some hits when more objects take turns than fit.
	for other := range r.events {
		if r.bytes+len(e.raw) <= recentBytes {
			break
		}
		drop(other)
	}
	if r.events == nil {
		r.events = map[uint64]unpacked{}
	}
	r.events[seq], r.bytes = e, r.bytes+len(e.raw)
}
