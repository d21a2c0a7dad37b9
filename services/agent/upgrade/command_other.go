//go:build !unix

package upgrade

import (
	"errors"
	"os"
	"syscall"
)

var errNoCommands = errors.New("it needs a Unix system, where a program can inherit a file lock")

func tryLock(string) (*os.File, error) { return nil, errNoCommands }

func alive(int) bool { return true }

func detached() *syscall.SysProcAttr { return nil }
