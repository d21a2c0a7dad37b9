// Package zstdio compresses checkpoints and bases. Unlike gzip, zstd looks back
// far enough to store a large manifest once for all its retained revisions.
package zstdio

import (
	"bufio"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// window is more than the largest object.
const window = 8 << 20

// An encoder holds its window, so one that is used again saves much garbage.
var encoders = sync.Pool{New: func() any {
	encoder, _ := zstd.NewWriter(nil, zstd.WithWindowSize(window), zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true),
		zstd.WithAllLitEntropyCompression(true)) // The options are valid.
	return encoder
}}

// Write compresses what write writes to w.
func Write(w io.Writer, write func(io.Writer) error) error {
	encoder := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(encoder)
	encoder.Reset(w)
	return errors.Join(write(encoder), encoder.Close())
}

// Read calls read with the contents of r, and then checks the checksum.
func Read(r io.Reader, read func(*bufio.Reader) error) error {
	contents, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
	if err != nil {
		return err
	}
	defer contents.Close()
	if err := read(bufio.NewReaderSize(contents, 64<<10)); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, contents)
	return err
}
