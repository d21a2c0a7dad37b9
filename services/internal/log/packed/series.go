package packed

import (
	"bytes"
	"encoding/json"

	"github.com/pennant-fleet/pennant/events"
)

// Series packs, or unpacks, events that come in the log's order, as in a backup
// or a file of the archive. It remembers each large object's last version.
type Series struct {
	// Older, if set, returns a version that the series does not have, or nil.
	Older func(Ref) []byte

	// latest holds each object's last version, and former the one before that,
	// to which a second edit in the same commit refers.
	latest, former map[events.Key]Version
}

// Seed gives the series an object from before its first event.
func (s *Series) Seed(key events.Key, seq uint64, doc []byte) {
	s.remember(Version{Seq: seq, Key: key, JSON: doc})
}

func (s *Series) remember(v Version) {
	if s.latest == nil {
		s.latest, s.former = map[events.Key]Version{}, map[events.Key]Version{}
	}
	if last, known := s.latest[v.Key]; known {
		s.former[v.Key] = last
	}
	if len(v.JSON) >= Large {
		s.latest[v.Key] = v
	} else {
		delete(s.latest, v.Key)
	}
}

func (s *Series) note(e *events.Event, depth int) {
	switch d := e.Data.(type) {
	case *events.ObjectApplied:
		s.remember(Version{Seq: e.Seq, Key: d.Key, JSON: d.Object, Depth: depth})
	case *events.ObjectDeleted:
		delete(s.latest, d.Key)
		delete(s.former, d.Key)
	}
}

// Pack returns a copy of the next event, which must be decoded, in its stored form.
func (s *Series) Pack(e *events.Event) *events.Event {
	var versions []Version
	for _, key := range Keys(e.Data) {
		if v, known := s.latest[key]; known {
			versions = append(versions, v)
		}
	}
	raw, depth := Pack(e.Raw, versions)
	s.note(e, depth)
	stored := *e
	stored.Data, stored.Raw = nil, raw
	return &stored
}

// Unpack makes the next event whole, and decodes it.
func (s *Series) Unpack(e *events.Event) error {
	raw, err := Unpack(e.Raw, s.find)
	if err != nil {
		return err
	}
	e.Raw = raw
	if err := e.Decode(); err != nil {
		return err
	}
	s.note(e, 0)
	return nil
}

func (s *Series) find(ref Ref) ([]byte, error) {
	for _, v := range []Version{s.latest[ref.Key], s.former[ref.Key]} {
		if v.Seq == ref.Seq {
			return v.JSON, nil
		}
	}
	if s.Older == nil {
		return nil, nil
	}
	return s.Older(ref), nil
}

// AppendLine appends the next event as a line of JSON. Only a large one is
// packed, so that the rest stay readable; the file as a whole is compressed.
func (s *Series) AppendLine(line []byte, e *events.Event) []byte {
	if len(e.Raw) < Large {
		s.note(e, 0)
		return AppendLine(line, e)
	}
	return AppendLine(line, s.Pack(e))
}

// wrapper is the data of a packed event in a line.
type wrapper struct {
	Packed []byte `json:"packed"`
}

// AppendLine appends an event, packed or not, as a structured CloudEvent and a line break.
func AppendLine(line []byte, e *events.Event) []byte {
	if Is(e.Raw) {
		wrapped := *e
		wrapped.Raw, _ = json.Marshal(wrapper{e.Raw}) // Bytes always encode.
		e = &wrapped
	}
	return append(e.AppendJSON(line), '\n')
}

// ParseLine reverses AppendLine. A packed event stays so, and has no Data.
func ParseLine(line []byte) (*events.Event, error) {
	e := new(events.Event)
	if err := e.UnmarshalJSON(line); err != nil || !bytes.HasPrefix(e.Raw, []byte(`{"packed":"`)) {
		return e, err
	}
	var data wrapper
	err := json.Unmarshal(e.Raw, &data)
	e.Data, e.Raw = nil, data.Packed
	return e, err
}
