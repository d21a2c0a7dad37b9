package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// CheckWritable makes a folder if need be, and tries to write to it. What names it in the error.
func CheckWritable(what, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return unwritable(what, dir, err)
	}
	trial, err := os.CreateTemp(dir, ".trial-")
	if err != nil {
		return unwritable(what, dir, err)
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

// unwritable names the user that needs the folder. In a pod with no shell, that
// is hard to find out, and some volumes ignore fsGroup.
func unwritable(what, dir string, err error) error {
	// Windows has no user ids.
	if user := os.Getuid(); user >= 0 && errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("cannot write to %s %s: %w; it must be writable by the user id %d, as after `chown -R %d` on its volume", what, dir, err, user, user)
	}
	return fmt.Errorf("cannot write to %s %s: %w", what, dir, err)
}
