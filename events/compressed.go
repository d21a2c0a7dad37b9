package events

import (
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// maxExpanded bounds the bodies that one list of compressed manifests may hold.
const maxExpanded = 64 << 20

// CompressedManifest is a manifest on its way to a member.
type CompressedManifest struct {
	Key     Key    `json:"key"`
	Version string `json:"version"`
	Digest  Digest `json:"digest"`
	// Size is the length of the body.
	Size int `json:"size"`
	// Zstd is the body as a series of Zstandard frames.
	Zstd []byte `json:"zstd"`
}

var decompressor = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxExpanded), zstd.WithDecodeAllCapLimit(true)) // The options are valid.
	return d
})

// Expand appends the manifests that are compressed to those that are not.
func Expand(manifests []Manifest, compressed []CompressedManifest) ([]Manifest, error) {
	room := maxExpanded
	for _, c := range compressed {
		if c.Size < 0 || c.Size > room {
			return nil, fmt.Errorf("the compressed manifests pass the limit of %d MiB", maxExpanded>>20)
		}
		room -= c.Size
		// The decoder is quickest with a few bytes to spare.
		body, err := decompressor().DecodeAll(c.Zstd, make([]byte, 0, c.Size+32))
		if err != nil {
			return nil, fmt.Errorf("decompress the manifest of %s: %w", c.Key, err)
		}
		manifests = append(manifests, Manifest{Key: c.Key, Version: c.Version, Digest: c.Digest, Body: body})
	}
	return manifests, nil
}

// Expand moves the update's compressed manifests to Manifests.
func (u *MemberUpdate) Expand() (err error) {
	u.Manifests, err = Expand(u.Manifests, u.Compressed)
	u.Compressed = nil
	return err
}
