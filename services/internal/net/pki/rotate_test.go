package pki

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func verifies(pair Pair, bundle []byte) bool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	_, err := must(pair.TLS()).Leaf.Verify(x509.VerifyOptions{Roots: roots, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	return err == nil
}

// accepts reports, for each kind, whether a takes what b makes.
func accepts(a, b *Keys) map[Kind]bool {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public().(ed25519.PublicKey)
	agent, _ := a.VerifyAgent(must(b.SignAgent("east", key, time.Hour)))
	return map[Kind]bool{
		HubCA:    verifies(must(b.Serving()), a.CAPEM()),
		MemberCA: !agent.Expires.IsZero(),
		Bus:      a.Ring().Accepts(Bus, b.Ring().InUse(Bus).ID),
		Values:   a.Ring().Accepts(Values, b.Ring().InUse(Values).ID),
	}
}

func routes(a, b *Keys) bool {
	_, accepted, errA := a.Routing()
	shown, _, errB := b.Routing()
	return errA == nil && errB == nil && verifies(shown, accepted) && a.Ring().RoutePassword == b.Ring().RoutePassword
}

func TestNeighbouringStepsWorkTogetherAndRetiredKeysDoNot(t *testing.T) {
	for seed := range uint64(20) {
		random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
		keys := must(Open(dir))
		for range 3 {
			kinds := slices.DeleteFunc(slices.Clone(Kinds), func(Kind) bool { return random.IntN(2) == 0 })
			before := must(Load(dir))
			for range 3 {
				last := must(Load(dir))
				if err := keys.Advance(kinds...); err != nil {
					t.Fatal(err)
				}
				for _, kind := range Kinds {
					if !accepts(keys, last)[kind] || !accepts(last, keys)[kind] || !routes(keys, last) || !routes(last, keys) {
						t.Fatalf("seed %d: step %d does not work with the one before, for %s or routes", seed, keys.Ring().Step, kind)
					}
				}
			}
			for kind, accepted := range accepts(keys, before) {
				if accepted == slices.Contains(kinds, kind) {
					t.Errorf("seed %d: after a rotation of %v, the former %s is accepted: %t", seed, kinds, kind, accepted)
				}
			}
			if slices.Contains(kinds, Bus) && routes(keys, before) {
				t.Errorf("seed %d: a server with the retired bus key can join", seed)
			}
			old := before.Ring().InUse(Values)
			if !bytes.Equal(must(keys.ValuesKey(old.ID)).Secret("a"), old.Secret("a")) {
				t.Errorf("seed %d: the key for older backups is lost", seed)
			}
		}
	}
}

func TestADamagedRotatedFileChangesNoKey(t *testing.T) {
	dir := t.TempDir()
	keys, path := must(Open(dir)), filepath.Join(dir, FileName)
	if err := keys.Advance(Kinds...); err != nil {
		t.Fatal(err)
	}
	whole, stamp, random := must(os.ReadFile(path)), keys.Ring().Stamp(Kinds...), rand.New(rand.NewPCG(1, 0))
	for range 500 {
		damaged := bytes.Clone(whole)
		damaged[random.IntN(len(damaged))] ^= 1 << random.IntN(7)
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := keys.Reload(); keys.Ring().Stamp(Kinds...) != stamp {
			t.Fatalf("the keys changed, with the error %v", err)
		}
	}
}
