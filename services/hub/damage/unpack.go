package damage

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/log/packed"
)

// events yields every event that can be read, once and in order. There may be gaps.
func (r *remains) events() iter.Seq[*events.Event] {
	return func(yield func(*events.Event) bool) {
		read := map[uint64]bool{}
		series := packed.Series{Older: func(ref packed.Ref) []byte { return r.version(ref, read[ref.Seq]) }}
		for e := range r.stored() {
			switch err := series.Unpack(e); {
			case errors.Is(err, packed.ErrNoBase):
				r.traces[e.Seq] = e.Subject + ", and stored as a change to a version that is lost"
			case err != nil:
				r.flaws[fmt.Sprintf("event %d: %v", e.Seq, err)] = true
				r.traces[e.Seq] = fmt.Sprintf("%s, and written by the service %s", e.Subject, e.Source)
			default:
				if len(e.Raw) >= packed.Large {
					read[e.Seq] = true
				}
				if !yield(e) {
					return
				}
			}
		}
	}
}

// version finds an older version of an object, which a later event is a change to.
// It looks in the checkpoint, in the start of history, and last in the event that
// wrote it, if that is known to be readable.
func (r *remains) version(ref packed.Ref, readable bool) []byte {
	if r.checkpoint != nil {
		if o := r.checkpoint.Objects[ref.Key]; o != nil && events.Sum(o.JSON) == ref.Digest {
			return o.JSON
		}
	}
	if r.start != nil {
		if doc, err := r.start.Object(context.Background(), ref); err == nil && doc != nil {
			return doc
		}
	}
	if readable && r.versions[ref.Digest] == nil {
		for e := range r.events() {
			if e.Seq >= ref.Seq {
				r.versions[ref.Digest] = ref.In(e.Raw)
				break
			}
		}
	}
	return r.versions[ref.Digest]
}
