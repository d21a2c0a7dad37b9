//go:build unix

package bus

import "golang.org/x/sys/unix"

// FreeSpace returns the bytes that can still be written to the disk that holds dir.
func FreeSpace(dir string) (uint64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return uint64(stat.Bavail) * uint64(stat.Bsize), err //nolint:unconvert // The fields' types differ between systems.
}
