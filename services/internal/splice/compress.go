package splice

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/pennant-fleet/pennant/events"
)

// frameBytes bounds the compressed parts that a Compressor remembers.
const frameBytes = 16 << 20

var encoder = sync.OnceValue(func() *zstd.Encoder {
	// Agents check each manifest against its digest, so frames need no checksum.
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true),
		zstd.WithEncoderCRC(false)) // The options are valid.
	return e
})

// A Compressor compresses what many clusters get of a manifest once for all of them.
// The zero value is ready for use.
type Compressor struct {
	mu     sync.Mutex
	frames map[part][]byte
	bytes  int
	// scratch is where a manifest's frames are put together.
	scratch []byte
}

// part is some bytes of a whole manifest.
type part struct {
	digest   events.Digest
	from, to int
}

// Compress returns a manifest with a frame for each part that it keeps of its base, and one for
// each splice. What the splices cut is not in it, since that may not be for the cluster to see.
func (c *Compressor) Compress(m Manifest) events.CompressedManifest {
	c.mu.Lock()
	defer c.mu.Unlock()
	frames, done := c.scratch[:0], 0
	for _, s := range m.Splices {
		frames = append(frames, c.frame(m.Whole, done, s.From)...)
		frames, done = encoder().EncodeAll([]byte(s.Text), frames), s.To
	}
	frames = append(frames, c.frame(m.Whole, done, len(m.Whole.Body))...)
	c.scratch = frames
	return events.CompressedManifest{Key: m.Whole.Key, Version: m.Whole.Version, Digest: m.Digest, Size: m.Size(), Zstd: bytes.Clone(frames)}
}

func (c *Compressor) frame(m *events.Manifest, from, to int) []byte {
	key := part{m.Digest, from, to}
	frame, known := c.frames[key]
	if !known {
		if c.frames == nil || c.bytes > frameBytes {
			c.frames, c.bytes = map[part][]byte{}, 0
		}
		frame = encoder().EncodeAll(m.Body[from:to], nil)
		c.frames[key], c.bytes = frame, c.bytes+cap(frame)+2*overhead
	}
	return frame
}
