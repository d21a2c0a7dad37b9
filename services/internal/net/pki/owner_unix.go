//go:build unix

package pki

import (
	"io/fs"
	"os"
	"syscall"
)

// ownLike gives a file to the owner of another. Only root can.
func ownLike(path string, other fs.FileInfo) error {
	if os.Geteuid() != 0 {
		return nil
	}
	owner := other.Sys().(*syscall.Stat_t)
	return os.Lchown(path, int(owner.Uid), int(owner.Gid))
}
