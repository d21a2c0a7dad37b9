package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// maxKubeconfig is the size above which a file, such as an earlier backup, is not read to see what it is.
const maxKubeconfig = 16 << 20

// checkOut finds a file that cannot be written, or must not be, before the hub is changed.
// A kubeconfig may hold the only copy of a key. So one is replaced only if it has a single
// cluster and user, and isEarlier, which may be nil, knows it as the same command's.
func checkOut(path string, isEarlier func(*clientcmdapi.Config) bool) error {
	if path == "-" {
		return nil
	}
	info, err := os.Stat(path)
	if path == "" || err == nil && info.IsDir() {
		return fmt.Errorf("--out %q does not name a file", path)
	}
	if err == nil && info.Mode().IsRegular() && info.Size() <= maxKubeconfig {
		old, err := clientcmd.LoadFromFile(path)
		if err != nil || len(old.Clusters)+len(old.AuthInfos) == 0 {
			return nil // It is no kubeconfig.
		}
		if isEarlier == nil || len(old.Clusters) != 1 || len(old.AuthInfos) != 1 || !isEarlier(old) {
			return fmt.Errorf("--out %s is a kubeconfig whose credentials would be lost: choose another file, or delete it first", path)
		}
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}

// writeSecretFile writes a file that only its owner can read, or standard output.
func (a *App) writeSecretFile(path string, data []byte) error {
	if path == "-" {
		_, err := a.Out.Write(data)
		return err
	}
	return pki.WriteFile(path, data)
}
