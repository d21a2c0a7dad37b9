//go:build !linux

package rig

import "errors"

// inNetwork needs Linux, as nodes do.
func (*node) inNetwork(func() error) error { return errors.ErrUnsupported }
