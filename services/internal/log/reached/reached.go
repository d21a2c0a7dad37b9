// Package reached keeps, in a file outside NATS, how far the log has reached. A
// log that has lost its end is in itself a good log, and only this shows the loss.
package reached

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/pennant-fleet/pennant/events"
)

const (
	// FileName is the file's name within a data folder.
	FileName = "reached"
	// The file is overwritten in place, which needs no free space. It is smaller
	// than a disk's sector, so a power cut leaves the old mark or the new one.
	fileSize     = 256
	syncInterval = time.Second
)

// Mark is the furthest that a process has folded. The zero mark says nothing.
type Mark struct {
	events.Cursor
	// Restores grows with each restore of the log, after which sequences repeat.
	Restores uint64 `json:"restores,omitempty"`
}

// Known reports whether there is a mark.
func (m Mark) Known() bool { return m.Seq > 0 }

func (m Mark) encode() []byte {
	line, _ := json.Marshal(m) // Text and numbers always encode.
	line = fmt.Appendf(line, " %08x", crc32.ChecksumIEEE(line))
	return fmt.Appendf(nil, "%-*s\n", fileSize-1, line)
}

// Read returns the mark in a file. It returns the zero mark if the file is
// missing, or is itself damaged, which says nothing against the log.
func Read(path string) (Mark, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Mark{}, nil
	}
	if err != nil {
		return Mark{}, err
	}
	var m Mark
	if json.NewDecoder(bytes.NewReader(data)).Decode(&m) != nil || !bytes.HasPrefix(data, m.encode()) {
		slog.Warn("the record of how far the log had reached is damaged, so its end cannot be checked this time", "file", path)
		return Mark{}, nil
	}
	return m, nil
}

// File is the open file of a running process.
type File struct {
	file  *os.File
	dirty atomic.Bool
	// failed holds the first error of Set.
	failed chan error
}

// Open opens the file, and creates it if need be.
func Open(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	return &File{file: file, failed: make(chan error, 1)}, err
}

// Set stores a mark. It outlives the process at once, and a power cut once Run
// has synced it. A mark that lags is safe, since the log was synced first.
func (f *File) Set(m Mark) {
	if _, err := f.file.WriteAt(m.encode(), 0); err != nil {
		select {
		case f.failed <- err:
		default:
		}
	}
	f.dirty.Store(true)
}

// Run syncs the file until ctx ends or a mark cannot be stored.
func (f *File) Run(ctx context.Context) error {
	for {
		if f.dirty.Swap(false) {
			if err := f.file.Sync(); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-f.failed:
			return err
		case <-time.After(syncInterval):
		}
	}
}

// Close syncs and closes the file.
func (f *File) Close() error { return errors.Join(f.file.Sync(), f.file.Close()) }
