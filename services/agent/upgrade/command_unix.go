//go:build unix

package upgrade

import (
	"errors"
	"os"
	"syscall"
)

var errNoCommands error

// tryLock returns the file with an exclusive lock on it, or nil if another process has that.
func tryLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil && stillAt(file, path) {
		return file, nil
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = nil
	}
	return nil, errors.Join(err, file.Close())
}

// stillAt is false if the lock's last holder removed the file after it was opened here.
func stillAt(file *os.File, path string) bool {
	opened, errOpened := file.Stat()
	named, errNamed := os.Stat(path)
	return errOpened == nil && errNamed == nil && os.SameFile(opened, named)
}

func alive(pid int) bool { return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }

// detached keeps signals to the agent's process group from the program.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
