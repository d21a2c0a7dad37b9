package packed

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
)

// A delta is a series of steps. Each is a number of new bytes, those bytes, and
// the length and the position of a run to copy from the base or from the output
// so far, which count as one text.
//
// zstd can use a base as a dictionary too, but its tables are too small to find
// the matches in one of several megabytes.

const (
	// block is the spacing of the positions at which a match can be found.
	block = 32
	// longMatch is the length from which a match is taken without a look for a better one.
	longMatch = 8 * block
)

var errBadDelta = errors.New("its delta is damaged")

// finder maps the hash of a block to the first position that had it.
type finder struct {
	text  []byte
	slots []int32
	shift int
	// indexed is where the next block to enter starts.
	indexed int
}

func newFinder(text []byte) *finder {
	size := bits.Len(uint(len(text)/block)) + 2
	return &finder{text: text, slots: make([]int32, 1<<size), shift: 64 - size}
}

func (f *finder) slot(at int) *int32 {
	var sum uint64
	for i := 0; i < block; i += 8 {
		sum = bits.RotateLeft64(sum, 29)*0x9e3779b97f4a7c15 ^ binary.LittleEndian.Uint64(f.text[at+i:])
	}
	return &f.slots[sum*0x9e3779b97f4a7c15>>f.shift]
}

// find returns an earlier position that may hold the same block as at, or -1.
func (f *finder) find(at int) int {
	for ; f.indexed+block <= at; f.indexed += block {
		if slot := f.slot(f.indexed); *slot == 0 {
			*slot = int32(f.indexed + 1)
		}
	}
	return int(*f.slot(at)) - 1
}

// common counts the bytes that are the same from two positions on.
func (f *finder) common(from, at int) (n int) {
	for from >= 0 && at+n < len(f.text) && f.text[from+n] == f.text[at+n] {
		n++
	}
	return n
}

// diff returns the delta that makes target from base.
func diff(base, target []byte) (delta []byte) {
	f := newFinder(slices.Concat(base, target))
	step := func(fresh []byte, length, from int) {
		delta = append(binary.AppendUvarint(delta, uint64(len(fresh))), fresh...)
		delta = binary.AppendUvarint(binary.AppendUvarint(delta, uint64(length)), uint64(from))
	}
	done, distance := len(base), len(f.text)
	for at := done; at+block <= len(f.text); {
		// After an edit in place, the text goes on at the same distance as before.
		from, length := at-distance, f.common(at-distance, at)
		if length < block {
			from = f.find(at)
			length = f.common(from, at)
		}
		if length < block {
			at++
			continue
		}
		// In text of many like lines, a short match may hide a long one that starts just after.
		for start, next := at, at+1; length < longMatch && next <= min(start+block, len(f.text)-block); next++ {
			if other := f.find(next); f.common(other, next) >= longMatch {
				at, from, length = next, other, f.common(other, next)
			}
		}
		for at > done && from > 0 && f.text[from-1] == f.text[at-1] {
			at, from, length = at-1, from-1, length+1
		}
		step(f.text[done:at], length, from)
		distance, at, done = at-from, at+length, at+length
	}
	step(f.text[done:], 0, 0)
	return delta
}

// patch reverses diff, for a target of a known size.
func patch(base, delta []byte, size int) ([]byte, error) {
	target, damaged := make([]byte, 0, size), false
	number := func(limit int) int {
		n, width := binary.Uvarint(delta)
		if width <= 0 || n > uint64(max(limit, 0)) {
			damaged = true
			return 0
		}
		delta = delta[width:]
		return int(n)
	}
	for len(delta) > 0 {
		fresh := number(size - len(target))
		if damaged || fresh > len(delta) {
			return nil, errBadDelta
		}
		target, delta = append(target, delta[:fresh]...), delta[fresh:]
		length, from := number(size-len(target)), number(len(base)+len(target)-1)
		if damaged || length > 0 && len(base)+len(target) == 0 {
			return nil, errBadDelta
		}
		// A run may reach from the base into the output, and into its own copy.
		for length > 0 {
			var run []byte
			if from < len(base) {
				run = base[from:]
			} else {
				run = target[from-len(base):]
			}
			run = run[:min(len(run), length)]
			target, from, length = append(target, run...), from+len(run), length-len(run)
		}
	}
	if len(target) != size {
		return nil, errBadDelta
	}
	return target, nil
}
