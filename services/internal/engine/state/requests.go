package state

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// RequestMemory is how long a published event is remembered.
const RequestMemory = 24 * time.Hour

// Requests remembers published events, so that sending one again does nothing twice.
type Requests struct {
	// Served maps the digest of author, source and id to the request's commit.
	Served map[events.Digest]ServedRequest `json:",omitempty"`
	// Order lists the requests oldest first.
	Order []events.Digest `json:",omitempty"`
}

// ServedRequest is where and when a published event was carried out.
type ServedRequest struct {
	Seq  uint64
	Time time.Time
	// Content is that of its events.RequestID.
	Content events.Digest `json:",omitempty"`
}

// Find returns what is remembered of a published event. Its Seq is the last of the
// commit that the event made, or 0 if there was none.
func (r *Requests) Find(author string, request *events.RequestID, now time.Time) ServedRequest {
	if served := r.Served[requestDigest(author, request)]; now.Sub(served.Time) <= RequestMemory {
		return served
	}
	return ServedRequest{}
}

// expire forgets the requests that are far from the times of two commits in a row.
// One commit with a wrong time thus neither wipes the memory nor blocks its expiry.
func (r *Requests) expire(previous, next time.Time) {
	for len(r.Order) > 0 {
		served := r.Served[r.Order[0]].Time
		if min(previous.Sub(served).Abs(), next.Sub(served).Abs()) <= RequestMemory {
			return
		}
		delete(r.Served, r.Order[0])
		r.Order = r.Order[1:]
	}
}

func (r *Requests) fold(s *State, e *events.Event) {
	var request *events.RequestID
	switch d := e.Data.(type) {
	case *events.ObjectApplied:
		request = d.Request
	case *events.ObjectDeleted:
		request = d.Request
	}
	if request != nil {
		if r.Served == nil {
			r.Served = map[events.Digest]ServedRequest{}
		}
		digest := requestDigest(e.Author, request)
		r.Served[digest], r.Order = ServedRequest{Seq: e.Seq, Time: s.Time, Content: request.Content}, append(r.Order, digest)
	}
}

func requestDigest(author string, request *events.RequestID) events.Digest {
	return events.Sum([]byte(author + "\x00" + request.Source + "\x00" + request.ID))
}
