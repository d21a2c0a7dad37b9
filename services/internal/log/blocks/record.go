package blocks

import (
	"bytes"
	"encoding/binary"
	"hash"

	"github.com/nats-io/nats.go"
)

// A record is laid out like this, with numbers in little-endian order:
//
//	length(4) sequence(8) time(8) subject length(2) subject [header length(4) header] data checksum(8)
const (
	prefixSize   = 22
	checksumSize = 8
	maxSize      = 32 << 20

	hasHeader = 1 << 31 // in the length
	erased    = 1 << 63 // in the sequence
	tombstone = 1 << 62 // in the sequence
	maxSeq    = 1 << 48

	// maxMend bounds the search for a flipped bit, whose cost grows with the square of the size.
	maxMend = 64 << 10
)

// Record is a message, or the note that one was removed.
type Record struct {
	Seq uint64
	// Removed marks such a note, which has nothing but its sequence and its place.
	Removed bool
	Subject string
	Data    []byte
	Place

	header []byte
}

// Header decodes the message's header.
func (r *Record) Header() (nats.Header, error) { return nats.DecodeHeadersMsg(r.header) }

// HasHeader reports whether the message has a header field, much sooner than Header can.
func (r *Record) HasHeader(name string) bool {
	return bytes.Contains(r.header, []byte("\r\n"+name+":"))
}

// declaredSize returns the size that the record at the start of b claims to have.
func declaredSize(b []byte) int { return int(binary.LittleEndian.Uint32(b) &^ hasHeader) }

// parse reads the record at the start of b. The size is 0 if no intact one is there.
func parse(b []byte, sum hash.Hash64) (r Record, size int) {
	if len(b) < prefixSize+checksumSize {
		return r, 0
	}
	size, seq := declaredSize(b), binary.LittleEndian.Uint64(b[4:])
	subjectEnd := prefixSize + int(binary.LittleEndian.Uint16(b[20:]))
	bodyStart, bodyEnd := subjectEnd, size-checksumSize
	if binary.LittleEndian.Uint32(b)&hasHeader != 0 {
		bodyStart += 4
	}
	r.Seq, r.Removed = seq&^(erased|tombstone), seq&(erased|tombstone) != 0
	if size > min(len(b), maxSize) || bodyStart > bodyEnd || r.Seq > maxSeq {
		return r, 0
	}
	r.Data = b[bodyStart:bodyEnd]
	sum.Reset()
	sum.Write(b[4:20])
	sum.Write(b[prefixSize:subjectEnd])
	sum.Write(r.Data)
	if sum.Sum64() != binary.LittleEndian.Uint64(b[bodyEnd:]) {
		return r, 0
	}
	if bodyStart > subjectEnd {
		// The checksum leaves out the header's length, so it is checked against the header's end.
		length := bytes.Index(r.Data, []byte("\r\n\r\n")) + 4
		if length != int(binary.LittleEndian.Uint32(b[subjectEnd:])) {
			return r, 0
		}
		r.header, r.Data = r.Data[:length], r.Data[length:]
	}
	r.Subject = string(b[prefixSize:subjectEnd])
	return r, size
}

// mend looks for the one flipped bit that keeps b from being a record. The
// checksum has 64 bits, so a wrong guess does not pass by chance.
func mend(b []byte, sum hash.Hash64) (r Record, ok bool) {
	if len(b) < prefixSize+checksumSize {
		return r, false
	}
	suspects := len(b)
	if declaredSize(b) != len(b) || len(b) > maxMend {
		suspects = prefixSize
	}
	b = bytes.Clone(b)
	for bit := range 8 * suspects {
		b[bit/8] ^= 1 << (bit % 8)
		if r, size := parse(b, sum); size == len(b) {
			return r, true
		}
		b[bit/8] ^= 1 << (bit % 8)
	}
	return r, false
}
