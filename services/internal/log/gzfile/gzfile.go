// Package gzfile reads and writes the gzip files that hold archived events
// and backups. The format's checksum finds damage, and zcat reads them.
package gzfile

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// Write makes a file, which only its owner can read, of what write writes. The
// file appears whole and on disk, or not at all.
func Write(path string, write func(io.Writer) error) error {
	return Replace(path, func(file io.Writer) error { return compress(file, write) })
}

// Replace is Write without the compression.
func Replace(path string, write func(io.Writer) error) error {
	dir := filepath.Dir(path)
	temp, err := os.CreateTemp(dir, "."+filepath.Base(path)+"-*")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	defer func() { _ = os.Remove(temp.Name()) }() // it is gone after the rename
	if err = write(temp); err == nil {
		err = temp.Sync()
	}
	if err = errors.Join(err, temp.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), path); err != nil || runtime.GOOS == "windows" { // which cannot sync a folder
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func compress(file io.Writer, write func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(file, 64<<10)
	compressed, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // the level is valid
	if err := write(compressed); err != nil {
		return err
	}
	return errors.Join(compressed.Close(), buffered.Flush())
}

// Read calls read with a file's contents, and then checks the checksum.
func Read(path string, read func(*bufio.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	contents, err := gzip.NewReader(file)
	if err == nil {
		err = read(bufio.NewReaderSize(contents, 64<<10))
	}
	if err == nil {
		_, err = io.Copy(io.Discard, contents)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	return nil
}
