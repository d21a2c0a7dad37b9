package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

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

// keepPort turns port 0 into a free port that stays the same over restarts,
// since kubeconfigs and join files hold it.
func keepPort(data, name, address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", fmt.Errorf("the %s address %q is not HOST:PORT", name, address)
	}
	if port != "0" {
		return address, nil
	}
	file := filepath.Join(data, name+".port")
	if kept, err := os.ReadFile(file); !errors.Is(err, fs.ErrNotExist) {
		return net.JoinHostPort(host, string(kept)), err
	}
	probe, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	_, port, _ = net.SplitHostPort(probe.Addr().String())
	return net.JoinHostPort(host, port), errors.Join(probe.Close(), pki.WriteFile(file, []byte(port)))
}
