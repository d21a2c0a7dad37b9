//go:build unix

package pki

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestARotationByRootLeavesTheKeysWithTheirOwner(t *testing.T) {
	const hubUser = 65532
	dir := t.TempDir()
	keys := must(Open(dir))
	if err := os.Chown(filepath.Join(dir, FileName), hubUser, hubUser); err != nil {
		t.Skip("this needs root:", err)
	}
	retired := keys.retiredFolder(keys.Ring().InUse(Values).ID)
	for range 3 {
		if err := keys.Advance(Values); err != nil {
			t.Fatal(err)
		}
	}
	for _, path := range []string{filepath.Join(dir, FileName), retired, filepath.Join(retired, FileName)} {
		if owner := must(os.Stat(path)).Sys().(*syscall.Stat_t).Uid; owner != hubUser {
			t.Errorf("%s belongs to %d", path, owner)
		}
	}
}
