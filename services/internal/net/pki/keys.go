// Package pki holds the hub's keys and issues its certificates.
//
// A hub has four keys, each of one [Kind]. While one is being rotated it has two
// versions: the hub accepts both and uses one. New keys reach a process only
// through its keys file, never through the log, so an old key reveals no new one.
package pki

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
)

// FileName is the file in the keys folder that holds every key. It is one
// file so that a crash or a partial copy cannot leave half of them.
const FileName = "keys.pem"

// Kind says what a key is for.
type Kind string

const (
	// HubCA signs serving and user certificates.
	HubCA Kind = "hub-ca"
	// MemberCA signs agents' certificates, so that the API never takes an agent for a user.
	MemberCA Kind = "member-ca"
	// Bus is the secret behind all credentials for NATS.
	Bus Kind = "bus"
	// Values is the secret under which secret values are sealed.
	Values Kind = "secret-values"
)

// Kinds lists every kind.
var Kinds = []Kind{HubCA, MemberCA, Bus, Values}

// Keys are a hub's keys, as they were last read from their folder. They are safe
// for concurrent use.
type Keys struct {
	path string
	ring atomic.Pointer[Ring]
}

// Open reads the keys in dir, and makes them if there are none. Processes that
// start together on one folder all end up with the same keys.
func Open(dir string) (*Keys, error) {
	keys, err := Load(dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return keys, err
	}
	data, err := generate()
	if err != nil {
		return nil, fmt.Errorf("make the hub's keys: %w", err)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the keys folder: %w", err)
	}
	if err := createFile(filepath.Join(dir, FileName), data); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return Load(dir)
}

// Load reads the keys in dir. The error wraps fs.ErrNotExist if there are none.
func Load(dir string) (*Keys, error) {
	k := &Keys{path: filepath.Join(dir, FileName)}
	if err := k.Reload(); err != nil {
		return nil, err
	}
	return k, nil
}

// Throwaway returns new keys that are in no file.
func Throwaway() (*Keys, error) {
	data, err := generate()
	if err != nil {
		return nil, err
	}
	ring, err := parse(data)
	k := new(Keys)
	k.ring.Store(ring)
	return k, err
}

// Reload reads the file again. It refuses another hub's keys and an earlier step,
// which would bring back a retired key. Only one goroutine may call it at a time.
func (k *Keys) Reload() error {
	data, err := os.ReadFile(k.path)
	if err != nil {
		return fmt.Errorf("read the hub's keys: %w", err)
	}
	present := k.Ring()
	if present != nil && present.sum == sumOf(data) {
		return nil
	}
	read, err := parse(data)
	switch {
	case err != nil:
		return fmt.Errorf("%s is damaged, restore it from a backup: %w", k.path, err)
	case present == nil:
	case read.Origin != present.Origin:
		return fmt.Errorf("%s now holds another hub's keys", k.path)
	case read.Step < present.Step:
		return fmt.Errorf("%s has gone back from step %d to step %d", k.path, present.Step, read.Step)
	case read.Step == present.Step && read.Stamp(Kinds...) != present.Stamp(Kinds...):
		return fmt.Errorf("%s now holds the keys of another rotation", k.path)
	}
	k.ring.Store(read)
	return nil
}

// Ring returns the keys as they are at present.
func (k *Keys) Ring() *Ring { return k.ring.Load() }

// CAPEM returns the certificates that clients need to trust the hub, oldest first.
func (k *Keys) CAPEM() []byte { return certificatesOf(k.Ring().Accepted(HubCA)) }

// Pool returns a pool that holds the hub CAs alone.
func (k *Keys) Pool() *x509.CertPool { return k.Ring().pool }
