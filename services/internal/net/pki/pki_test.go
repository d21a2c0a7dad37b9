package pki

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestProcessesThatStartTogetherShareKeys(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "keys")
	all := make([]*Keys, 8)
	var group sync.WaitGroup
	for i := range all {
		group.Go(func() { all[i] = must(Open(dir)) })
	}
	group.Wait()
	stored := must(Load(dir))
	for _, keys := range all {
		if !bytes.Equal(keys.CAPEM(), stored.CAPEM()) || !bytes.Equal(keys.Ring().InUse(Values).Secret("a"), stored.Ring().InUse(Values).Secret("a")) {
			t.Fatal("the keys differ")
		}
	}
	if bytes.Equal(stored.Ring().InUse(Values).Secret("a"), stored.Ring().InUse(Values).Secret("b")) {
		t.Error("two purposes share a key")
	}
	if files := must(os.ReadDir(dir)); len(files) != 1 || must(files[0].Info()).Mode().Perm() != 0o600 {
		t.Errorf("want one private file, got %v", files)
	}
}

func TestDamagedKeysAreNotReplaced(t *testing.T) {
	dir := t.TempDir()
	must(Open(dir))
	path := filepath.Join(dir, FileName)
	whole := must(os.ReadFile(path))
	for _, size := range []int{0, len(whole) / 2, len(whole) - 20} {
		if err := WriteFile(path, whole[:size]); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%d bytes: %v", size, err)
		}
		if !bytes.Equal(must(os.ReadFile(path)), whole[:size]) {
			t.Error("the file was replaced")
		}
	}
}

func TestCertificatesKeepToTheirRoles(t *testing.T) {
	keys, other := must(Open(t.TempDir())), must(Open(t.TempDir()))
	asClient := x509.VerifyOptions{Roots: keys.Pool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}

	user := must(must(keys.User("east", []string{"dev"}, time.Hour)).TLS()).Leaf
	if _, err := user.Verify(asClient); err != nil || !slices.Equal(user.Subject.Organization, []string{"dev"}) {
		t.Errorf("user %v: %v", user.Subject, err)
	}
	if _, err := user.Verify(x509.VerifyOptions{Roots: keys.Pool()}); err == nil {
		t.Error("a user can pose as the hub")
	}
	serving := must(must(keys.Serving("hub.example")).TLS()).Leaf
	for _, host := range []string{"hub.example", "127.0.0.1"} {
		must(serving.Verify(x509.VerifyOptions{Roots: keys.Pool(), DNSName: host}))
	}

	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public().(ed25519.PublicKey)
	der := must(keys.SignAgent("east", key, time.Hour))
	if agent := must(keys.VerifyAgent(der)); agent.Cluster != "east" || !agent.Key.Equal(key) {
		t.Errorf("got %+v", agent)
	}
	if _, err := must(x509.ParseCertificate(der)).Verify(asClient); err == nil {
		t.Error("an agent can pose as a user")
	}
	if _, err := other.VerifyAgent(der); err == nil {
		t.Error("another hub accepts the agent")
	}
	userWithKey, _ := pem.Decode(must(keys.SignUser("east", nil, key, time.Hour)))
	if _, err := keys.VerifyAgent(userWithKey.Bytes); err == nil {
		t.Error("a user can pose as an agent")
	}
}
