package rig

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// inNetwork calls f on a thread that is in the node's network namespace. A
// socket that f opens stays in that namespace, whichever thread then uses it.
func (n *node) inNetwork(f func() error) error {
	runtime.LockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer func() { _ = home.Close() }()
	there, err := os.Open("/proc/" + n.pid + "/ns/net")
	if err == nil {
		err = errors.Join(unix.Setns(int(there.Fd()), unix.CLONE_NEWNET), there.Close())
	}
	if err == nil {
		err = f()
	}
	// A thread that cannot return stays locked, so that no other goroutine runs on it.
	if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
		return err
	}
	runtime.UnlockOSThread()
	return err
}
