// Package blocks reads the files in which a NATS server keeps a stream, without
// the server.
//
// The hub needs this because a server that meets a bad checksum cuts the file
// off there, and so destroys the intact messages that follow. It covers what
// the hub's streams use: no compression and no encryption.
package blocks

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/highwayhash"
)

// Stream is the folder of one stream. Its name is the stream's.
type Stream string

// Place is a position in a block file.
type Place struct {
	Block, Offset int
}

// Flaw is a stretch of a block file that holds no intact record.
type Flaw struct {
	Place
	Bytes []byte
	// Err is set if the file could not be read at all.
	Err error
	// Torn is set if the stream ends in the stretch, and it looks like a write
	// that was interrupted: the start of a record, or zeros.
	Torn bool

	sum hash.Hash64
}

// Mend returns the record that the stretch was, if one flipped bit is all that is wrong.
func (f *Flaw) Mend() (*Record, bool) {
	r, ok := mend(f.Bytes, f.sum)
	r.Place = f.Place
	return &r, ok
}

// Path returns the name of a block's file.
func (s Stream) Path(block int) string {
	return filepath.Join(string(s), "msgs", fmt.Sprint(block, ".blk"))
}

func (s Stream) name() string { return filepath.Base(string(s)) }

// list returns the numbers of the blocks, in order.
func (s Stream) list() (blocks []int, err error) {
	entries, err := os.ReadDir(filepath.Join(string(s), "msgs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if n, err := strconv.Atoi(strings.TrimSuffix(entry.Name(), ".blk")); err == nil {
			blocks = append(blocks, n)
		}
	}
	slices.Sort(blocks)
	return blocks, err
}

func checksum(key string) hash.Hash64 {
	digest := sha256.Sum256([]byte(key))
	sum, _ := highwayhash.New64(digest[:]) // The key has the right size.
	return sum
}

// All yields each record and each flaw, one at a time, in the order of the files.
// A stream that does not exist has none.
func (s Stream) All() iter.Seq2[*Record, *Flaw] {
	return func(yield func(*Record, *Flaw) bool) {
		blocks, err := s.list()
		if err != nil {
			yield(nil, &Flaw{Err: err})
			return
		}
		for i, block := range blocks {
			if !s.read(block, i == len(blocks)-1, yield) {
				return
			}
		}
	}
}

func (s Stream) read(block int, last bool, yield func(*Record, *Flaw) bool) bool {
	b, err := os.ReadFile(s.Path(block))
	if err != nil {
		// A running server removes the blocks that it no longer needs.
		return errors.Is(err, fs.ErrNotExist) || yield(nil, &Flaw{Place: Place{Block: block}, Err: err})
	}
	sum := checksum(fmt.Sprint(s.name(), "-", block))
	for at := 0; at < len(b); {
		place := Place{block, at}
		if r, size := parse(b[at:], sum); size > 0 {
			r.Place, at = place, at+size
			if !yield(&r, nil) {
				return false
			}
			continue
		}
		for at++; at < len(b); at++ {
			if _, size := parse(b[at:], sum); size > 0 {
				break
			}
		}
		flaw := &Flaw{Place: place, Bytes: b[place.Offset:at], sum: sum}
		flaw.Torn = last && at == len(b) && flaw.interrupted()
		if !yield(nil, flaw) {
			return false
		}
	}
	return true
}

func (f *Flaw) interrupted() bool {
	if len(f.Bytes) < prefixSize || !slices.ContainsFunc(f.Bytes, func(c byte) bool { return c != 0 }) {
		return true
	}
	if declaredSize(f.Bytes) <= len(f.Bytes) {
		return false
	}
	// A whole record seems too short, too, if a bit of its length has flipped.
	_, whole := f.Mend()
	return !whole
}

// CheckSettings returns an error if the server would not accept the stream's
// stored settings. It would then start without the stream.
func (s Stream) CheckSettings() error {
	path := filepath.Join(string(s), "meta.inf")
	settings, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	want, err := os.ReadFile(filepath.Join(string(s), "meta.sum"))
	if err != nil {
		return err
	}
	sum := checksum(s.name())
	sum.Write(settings)
	if hex.EncodeToString(sum.Sum(nil)) != string(want) {
		return fmt.Errorf("%s does not match its checksum", path)
	}
	return nil
}

// Staged reports whether the server stopped in the middle of an atomic batch.
func (s Stream) Staged() bool {
	batches, _ := os.ReadDir(filepath.Join(string(s), "batches")) // Without the folder there are none.
	return len(batches) > 0
}

// Cut removes everything from a place on. The server must be stopped.
func (s Stream) Cut(from Place) error {
	blocks, err := s.list()
	if err != nil {
		return err
	}
	// The server would take these as proof that the stream is longer.
	for _, stale := range []string{"msgs/index.db", "batches"} {
		if err := os.RemoveAll(filepath.Join(string(s), stale)); err != nil {
			return err
		}
	}
	for _, block := range slices.Backward(blocks) {
		if block <= from.Block {
			break
		}
		if err := os.Remove(s.Path(block)); err != nil {
			return err
		}
	}
	return os.Truncate(s.Path(from.Block), int64(from.Offset))
}
