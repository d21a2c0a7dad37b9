package events

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	fastjson "github.com/go-json-experiment/json/v1"
)

// Event is one CloudEvent.
type Event struct {
	ID string
	// Type is the CloudEvents type, which ends in the version of Data.
	Type string
	// Source is the name of the service that emitted the event.
	Source string
	// Subject is the object, placement or cluster that the event concerns.
	Subject string
	// Time is when a change was made, or the time that a decider was given.
	Time time.Time
	// Author is the user behind a change; decisions have none.
	Author string
	// Release is the Pennant version that wrote the event.
	Release string
	// Basis is how much of the log the writer had folded.
	Basis Position
	// Cause is the sequence of the event that prompted this one, or 0.
	Cause uint64
	// Remaining counts the events that follow in the same atomic commit.
	Remaining int
	// Seq is the event's place in the log, or 0 outside it.
	Seq uint64
	// Note is what the writer tells its service's other replicas. It is no part of
	// the event: the running hash, the archive and backups leave it out.
	Note string

	// Data is nil if this release does not know Type.
	Data Data
	// Raw is Data as it was sent or stored.
	Raw json.RawMessage
}

// Encode fills Type and Raw from Data.
func (e *Event) Encode() (err error) {
	e.Type = e.Data.EventType()
	if e.Raw, err = json.Marshal(e.Data); err != nil {
		return fmt.Errorf("encode %s: %w", e.Type, err)
	}
	return nil
}

// Decode fills Data from Type and Raw, unless that is done or the type is unknown.
func (e *Event) Decode() error {
	if e.Data != nil {
		return nil
	}
	data, known := New(e.Type)
	if !known {
		return nil
	}
	if err := fastjson.Unmarshal(e.Raw, data); err != nil {
		return fmt.Errorf("decode %s: %w", e.Type, err)
	}
	e.Data = newest(data)
	return nil
}

// Position is a sequence of the log and the running hash up to it.
type Position struct {
	Seq  uint64 `json:"seq"`
	Hash string `json:"hash,omitempty"`
}

// Next returns the position after e, which must follow p directly.
func (p Position) Next(e *Event) Position {
	head := make([]byte, 0, 256)
	for _, text := range []string{p.Hash, e.ID, e.Type, e.Source, e.Subject, e.Author, e.Release, e.Basis.Hash} {
		head = append(append(head, text...), 0)
	}
	for _, n := range []uint64{e.Seq, e.Basis.Seq, e.Cause, uint64(e.Remaining), uint64(e.Time.UnixNano())} {
		head = append(strconv.AppendUint(head, n, 10), 0)
	}
	sum := sha256.New()
	sum.Write(head)
	sum.Write(e.Raw)
	return Position{Seq: e.Seq, Hash: hex.EncodeToString(sum.Sum(nil)[:12])}
}

// Cursor is a position in a particular log. Sequences alone repeat after a
// restore; the hash tells the two histories apart.
type Cursor struct {
	Log string `json:"log,omitempty"`
	Position
}
