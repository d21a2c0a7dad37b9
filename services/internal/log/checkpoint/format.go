package checkpoint

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// Format is the version of a checkpoint's layout, which is the JSON of the state.
//
// A log may begin with a checkpoint, so every later release must read each format
// that was released. A field may be added within a format if its zero value is
// right for every older checkpoint. Any other change needs the next format, and
// code in Read that converts the older ones.
const Format = 3

// oldestFormat differs only in how it writes a state.PerCluster.
const oldestFormat = 2

// header is a checkpoint's first line. The state follows in lines of JSON, and
// then an end with the checksum of all that.
type header struct {
	Format int `json:"format"`
	// Release is only for messages.
	Release string        `json:"release"`
	Cursor  events.Cursor `json:"cursor"`
}

const endPrefix = `{"end":"`

func endOf(sum hash.Hash) []byte { return fmt.Appendf(nil, "%s%x\"}\n", endPrefix, sum.Sum(nil)[:16]) }

// Write writes the text of a checkpoint. The state must hold still meanwhile.
func Write(w io.Writer, s *state.State) error {
	if s.Cursor.Seq == 0 {
		return errors.New("an empty log has no checkpoint")
	}
	sum := sha256.New()
	summed := io.MultiWriter(w, sum)
	if err := json.NewEncoder(summed).Encode(header{Format: Format, Release: version.Release, Cursor: s.Cursor}); err != nil {
		return err
	}
	if err := s.Save(summed); err != nil {
		return err
	}
	_, err := w.Write(endOf(sum))
	return err
}

// previous returns the position before a state's, so that one event of a log
// shows whether the state is of its history.
func previous(s *state.State) events.Position {
	hash, _ := s.HashAt(s.Cursor.Seq - 1)
	return events.Position{Seq: s.Cursor.Seq - 1, Hash: hash}
}

// Read reverses Write.
func Read(r *bufio.Reader) (*state.State, error) {
	var h header
	line, err := r.ReadSlice('\n')
	switch {
	case err != nil || json.Unmarshal(line, &h) != nil:
		return nil, errors.Join(errDamaged, err)
	case h.Format > Format:
		return nil, fmt.Errorf("the checkpoint has format %d, which needs Pennant %.64s or later", h.Format, h.Release)
	case h.Format < oldestFormat:
		return nil, errDamaged
	}
	lines := &body{lines: r, sum: sha256.New()}
	lines.sum.Write(line)
	s, err := state.Restore(lines)
	if err != nil {
		return nil, err
	}
	return s, s.Features.Readable()
}

var errDamaged = errors.New("the checkpoint is damaged")

// body reads the state's lines. It ends well only at an end with the right checksum.
type body struct {
	lines *bufio.Reader
	sum   hash.Hash
	line  []byte
	err   error
}

func (b *body) Read(p []byte) (int, error) {
	if len(b.line) == 0 && b.err == nil {
		b.line, b.err = b.next()
	}
	n := copy(p, b.line)
	b.line = b.line[n:]
	return n, b.err
}

func (b *body) next() ([]byte, error) {
	line, err := b.lines.ReadBytes('\n')
	switch {
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%w: it is cut short", errDamaged)
	case err != nil:
		return nil, err
	case !bytes.HasPrefix(line, []byte(endPrefix)):
		b.sum.Write(line)
		return line, nil
	case !bytes.Equal(line, endOf(b.sum)):
		return nil, fmt.Errorf("%w: its checksum is wrong", errDamaged)
	}
	return nil, io.EOF
}
