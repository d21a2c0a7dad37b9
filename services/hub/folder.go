package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// What a data folder holds.
const (
	// KubeconfigFile has every right. Each start writes it afresh, and so does a change of the hub's CAs.
	KubeconfigFile = "admin.kubeconfig"
	// StoreFolder is the embedded NATS server's.
	StoreFolder = "nats"
	// KeysFolder is the default for Options.Keys.
	KeysFolder = "keys"
	lockFile   = "lock"
)

// Lock makes a data folder and keeps other processes off it until unlock.
func Lock(data string) (unlock func(), err error) {
	lock := flock.New(filepath.Join(data, lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	locked := false
	if err = os.MkdirAll(data, 0o700); err == nil {
		locked, err = lock.TryLock()
	}
	if err != nil {
		return nil, unwritable("the data folder", data, err)
	}
	if !locked {
		return nil, fmt.Errorf("another hub is running on the data folder %s", data)
	}
	return func() { _ = lock.Unlock() }, nil // the lock ends with the process anyway
}

// openKeys makes keys only for a new hub. New keys on an old log would lock
// out every agent and lose every secret value.
func openKeys(o *Options) (*pki.Keys, error) {
	if _, err := os.Stat(filepath.Join(o.Data, StoreFolder)); o.NATS == "" && errors.Is(err, fs.ErrNotExist) {
		return pki.Open(o.Keys)
	}
	keys, err := pki.Load(o.Keys)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s has no %s, and the log cannot be used without the keys that it was made with: pass their folder with --keys", o.Keys, pki.FileName)
	}
	return keys, err
}

// keptPort is a file that holds the port which the system chose for port 0. That
// must stay the same over restarts, since kubeconfigs and join files hold it.
type keptPort string

func (o *Options) apiPort() keptPort { return keptPort(filepath.Join(o.Data, "api.port")) }
func (o *Options) busPort() keptPort { return keptPort(filepath.Join(o.Data, "bus.port")) }

// apply replaces port 0 in address with the kept port, if there is one.
func (k keptPort) apply(name, address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", fmt.Errorf("the %s address %q is not HOST:PORT", name, address)
	}
	if port != "0" {
		return address, nil
	}
	kept, err := os.ReadFile(string(k))
	if errors.Is(err, fs.ErrNotExist) {
		return address, nil
	}
	return net.JoinHostPort(host, string(kept)), err
}

// keep stores the port that was bound, if the address that was asked for left it open.
// Choosing one before listening would let another program take it in between.
func (k keptPort) keep(asked string, bound net.Addr) error {
	if !strings.HasSuffix(asked, ":0") {
		return nil
	}
	_, port, _ := net.SplitHostPort(bound.String())
	return pki.WriteFile(string(k), []byte(port))
}
