// Package packed is the form in which a log of feature level 2 stores an event's
// data: compressed, with repeated text stored once, and for a large object as
// the difference from its last version.
//
// Only storage sees this form. Unpacking gives back the very bytes that were
// written, so the fold, the running hash and every reader work on whole events.
package packed

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/pennant-fleet/pennant/events"
)

const (
	// ContentType is the CloudEvents datacontenttype of packed data.
	ContentType = "application/vnd.pennant.packed"
	// Large is the size from which an object can be the base of a delta. A
	// compaction keeps such objects for later deltas, so it must not be lowered.
	Large = 8 << 10
	// MaxDepth bounds a chain of deltas, and so the reads that one event can take.
	MaxDepth = 256

	// small is the size below which packing gains nothing.
	small = 512
	// maxSize is more than the data of any event.
	maxSize = 64 << 20
	// mark starts packed data, and no JSON. Padding may come before it.
	mark        = 1
	paddingHead = 5
)

// ErrNoBase means that an event is a delta to a version that cannot be found.
var ErrNoBase = errors.New("the earlier version that it is a change to is missing")

// Ref names the version of an object that a delta needs.
type Ref struct {
	// Seq is the object.applied event that holds it.
	Seq    uint64        `json:"seq"`
	Key    events.Key    `json:"key"`
	Size   int           `json:"size"`
	Digest events.Digest `json:"digest"`
}

// Version is an object as one event wrote it.
type Version struct {
	Seq  uint64
	Key  events.Key
	JSON []byte
	// Depth is that of the event; see Head.
	Depth int
}

// Ref returns the version's name.
func (v Version) Ref() Ref {
	return Ref{Seq: v.Seq, Key: v.Key, Size: len(v.JSON), Digest: events.Sum(v.JSON)}
}

// In returns the version from the unpacked data of its event, or nil.
func (r Ref) In(raw []byte) []byte {
	// A quote inside a string is escaped, so this text can only be the field.
	_, rest, _ := bytes.Cut(raw, []byte(`,"object":`))
	if r.Size < 0 || len(rest) < r.Size {
		return nil
	}
	return rest[:r.Size]
}

// Head is the line of JSON between the mark and the compressed data.
type Head struct {
	// Size is that of the event's data. It is set only if the rest is a delta.
	Size  int   `json:"size,omitempty"`
	Bases []Ref `json:"bases,omitempty"`
	// Depth counts the deltas between the event and one that needs no other.
	Depth int `json:"depth,omitempty"`
}

var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true),
			zstd.WithAllLitEntropyCompression(true)) // The options are valid.
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxSize)) // The options are valid.
		return d
	})
)

// Is reports whether an event's data is packed.
func Is(raw []byte) bool { return len(raw) > 0 && raw[0] <= mark }

// Keys lists the objects whose present versions an event is likely to repeat.
func Keys(data events.Data) (keys []events.Key) {
	var manifests []events.Manifest
	switch d := data.(type) {
	case *events.ObjectApplied:
		if len(d.Object) >= Large {
			keys = append(keys, d.Key)
		}
	case *events.Rendered:
		manifests = d.Manifests
	case *events.ManifestsStored:
		manifests = d.Manifests
	}
	for _, manifest := range manifests {
		if len(manifest.Body) >= Large && !slices.Contains(keys, manifest.Key) {
			keys = append(keys, manifest.Key)
		}
	}
	return keys
}

// Pack returns the stored form of an event's data, given the versions that Keys
// asked for, and its depth. Small data stays as it is.
func Pack(raw []byte, versions []Version) (stored []byte, depth int) {
	if len(raw) < small || len(raw) > maxSize {
		return raw, 0
	}
	var head Head
	var base []byte
	for _, v := range versions {
		if len(v.JSON) >= Large && v.Depth < MaxDepth {
			head.Bases, head.Depth, base = append(head.Bases, v.Ref()), max(head.Depth, v.Depth+1), append(base, v.JSON...)
		}
	}
	if len(raw) >= Large {
		head.Size, raw = len(raw), diff(base, raw)
	}
	return frame(head, raw), head.Depth
}

func frame(head Head, body []byte) []byte {
	line, _ := json.Marshal(head) // It holds only strings and numbers.
	return encoder().EncodeAll(body, slices.Concat([]byte{mark}, line, []byte("\n")))
}

// Padded returns a stored form of an event's data that takes more than size bytes,
// even where NATS compresses it: a zero, the size, and that many random bytes come first.
func Padded(raw []byte, size int) []byte {
	padding := make([]byte, paddingHead+size)
	binary.BigEndian.PutUint32(padding[1:], uint32(size))
	_, _ = rand.Read(padding[paddingHead:]) // It never fails.
	return append(padding, frame(Head{}, raw)...)
}

// Unpadded returns stored data without any padding.
func Unpadded(stored []byte) []byte {
	if len(stored) < paddingHead || stored[0] != 0 {
		return stored
	}
	rest := stored[paddingHead:]
	return rest[min(uint64(binary.BigEndian.Uint32(stored[1:])), uint64(len(rest))):]
}

// HeadOf returns the head of stored data. It is empty if that is not packed.
func HeadOf(stored []byte) (Head, error) {
	head, _, err := split(stored)
	return head, err
}

func split(stored []byte) (head Head, body []byte, _ error) {
	if !Is(stored) {
		return head, stored, nil
	}
	line, body, _ := bytes.Cut(Unpadded(stored), []byte("\n"))
	if len(line) == 0 || line[0] != mark || json.Unmarshal(line[1:], &head) != nil || head.Size < 0 || head.Size > maxSize {
		return head, nil, errors.New("its packed data is damaged")
	}
	return head, body, nil
}

// Unpack reverses Pack. It calls find for each version that it needs, and checks the result.
func Unpack(stored []byte, find func(Ref) ([]byte, error)) ([]byte, error) {
	head, body, err := split(stored)
	if err != nil || !Is(stored) {
		return body, err
	}
	if body, err = decoder().DecodeAll(body, nil); err != nil || head.Size == 0 {
		return body, err
	}
	var base []byte
	for _, ref := range head.Bases {
		version, err := find(ref)
		if err != nil {
			return nil, err
		}
		if events.Sum(version) != ref.Digest {
			return nil, fmt.Errorf("%w: %s as of event %d", ErrNoBase, ref.Key, ref.Seq)
		}
		base = append(base, version...)
	}
	return patch(base, body, head.Size)
}
