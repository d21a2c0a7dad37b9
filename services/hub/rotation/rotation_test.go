package rotation_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

func wantPassword(t *testing.T, h *hubtest.Hub, want string) {
	t.Helper()
	secret := must(user(h.Kubeconfig).client(t).CoreV1().Secrets("shop").Get(t.Context(), "db", metav1.GetOptions{}))(t)
	if string(secret.Data["password"]) != want || string(secret.Data["user"]) != "shop" {
		t.Errorf("the Secret holds %q", secret.Data)
	}
}

// wantNoValueUnder fails if the keys in a folder open anything that a hub stores.
func wantNoValueUnder(t *testing.T, h *hubtest.Hub, dir string) {
	t.Helper()
	keys, stored := must(pki.Load(dir))(t), 0
	check(t, must(vault.New(t.Context(), h.Bus.Log, 1, keys))(t).Export(t.Context(), func(ref events.SealedRef, sealed []byte) error {
		stored++
		if vault.SealedUnder(keys.Ring().Accepted(pki.Values), ref, sealed) != nil {
			return errors.New("the retired key opens a stored value")
		}
		return nil
	}))
	if stored == 0 {
		t.Error("no value is stored")
	}
}

func awaitAvailable(t *testing.T, admin user, clusters ...string) {
	t.Helper()
	for _, cluster := range clusters {
		eventually(t, func() error {
			out, _ := admin.run(t, "", "status shop")
			return lacking(out, cluster+" Available")
		})
	}
}

func TestAllKeysAreReplaced(t *testing.T) {
	h := hubtest.Start(t)
	dir, backups := filepath.Join(h.Options.Data, hub.KeysFolder), t.TempDir()
	admin, keys, leaked := user(h.Kubeconfig), " --keys "+dir, copyOf(t, dir)
	oldAdmin := admin.edited(t, h.URL, h.Config.CAData)
	newMember(t, h, "steady")
	late, away, lost := newMember(t, h, "late"), newMember(t, h, "away"), newMember(t, h, "lost")
	admin.applies(t, shop("swordfish"))
	awaitAvailable(t, admin, "steady", "late", "away", "lost")
	late.stop()
	lost.stop()
	alice := newUser(t, admin, "alice", "--group system:masters")
	newUser(t, admin, "bob")
	admin.does(t, "backup --out "+backups+"/before", "it needs the key for secret values "+must(pki.Load(dir))(t).Ring().Origin)
	admin.does(t, "doctor", "hub-ca", "secret-values", "is in use, and 0 days old")

	admin.cannot(t, "rotate switch"+keys, "no rotation is under way")
	admin.cannot(t, "rotate start tls"+keys, "invalid argument")
	other := t.TempDir()
	admin.does(t, "keys "+other)
	admin.cannot(t, "rotate start --keys "+other, "keys of another hub")
	admin.does(t, "rotate start"+keys, "accepted", "next: pennant rotate switch")
	admin.does(t, "rotate start"+keys, "has been taken")
	admin.cannot(t, "rotate start bus"+keys, "go on with `pennant rotate switch`")
	admin.cannot(t, "rotate retire"+keys, "go on with `pennant rotate switch`")
	admin.cannot(t, "rotate start --keys "+leaked, "the hub has other keys")
	oldAdmin.cannot(t, "rotate switch"+keys, "your own kubeconfig is from the old CA")

	// The old CA's key gives no way over to the new one.
	forged := newUser(t, admin, "alice", "--group system:masters --keys", leaked)
	forged.does(t, "status")
	forged.cannot(t, "renew", "not on record")
	forged.cannot(t, "user mallory --out -", "being replaced")
	eventually(t, func() error { return lacking(admin.does(t, "users"), "first used") })
	forged.cannot(t, "renew", "not on record")

	eventually(t, func() error {
		return lacking(admin.does(t, "rotate status"), "lack the new CA: late, lost;", "from the new CA: alice, bob;")
	})
	away.stop()
	late.start(t)
	alice.does(t, "renew", "a new certificate")
	eventually(t, func() error {
		return lacking(admin.does(t, "rotate status"), "lack the new CA: lost;", "from the new CA: bob;")
	})
	if out, _ := admin.run(t, "", "doctor"); lacking(out, "a rotation has started", "lack the new CA: lost;") != nil || strings.Contains(out, "bob") {
		t.Errorf("doctor says:\n%s", out)
	}
	admin.cannot(t, "rotate switch --timeout 0s"+keys, "nothing was changed", "lost", "bob", "--force")

	// A rotation outlasts a restart.
	h.Stop()
	h = hubtest.StartWith(t, h.Options)
	admin.does(t, "rotate switch --force"+keys, "leaving behind", "lost", "bob")
	admin.applies(t, shop("marlin"))
	admin.does(t, "backup --out "+backups+"/during")
	forged = forged.edited(t, h.URL, admin.config(t).CAData)
	watch := must(forged.client(t).CoreV1().Secrets("default").Watch(t.Context(), metav1.ListOptions{}))(t)
	conn := must(events.Dial(t.Context(), forged.config(t), "steady"))(t)
	defer conn.Close()
	dropped := conn.StatusChanged(nats.RECONNECTING)
	honest := must(events.NewClient(alice.config(t)))(t)
	defer honest.Close()
	publish := func() {
		must(honest.Publish(t.Context(), &events.Apply{Objects: []json.RawMessage{[]byte(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"a"}}`)}}))(t)
	}
	publish()
	admin.does(t, "rotate retire --force"+keys)
	admin.does(t, "rotate retire"+keys, "has been taken")

	for range watch.ResultChan() {
	}
	<-dropped
	forged.cannot(t, "status", "does not accept")
	wantNoValueUnder(t, h, leaked)
	publish()
	alice.does(t, "renew")
	if cas := pki.IDsIn(alice.config(t).CAData); len(cas) != 1 {
		t.Errorf("alice trusts %v", cas)
	}

	// One agent has the new CA and a certificate from the retired member CA, and one has neither.
	away.start(t)
	eventually(t, func() error { return lacking(admin.does(t, "rotate status"), "may still trust a retired CA: lost;") })
	lost.joinAs(t, h, "lost")
	admin.applies(t, shop("tuna"))
	awaitAvailable(t, admin, "steady", "late", "away", "lost")
	if out := admin.does(t, "rotate status"); strings.Contains(out, "behind") {
		t.Errorf("after the rotation:\n%s", out)
	}
	admin.does(t, "log", "key rotation started", "key rotation settled", "alice: certificate renewed")

	// The old file is taken neither by the running hub nor by one that starts.
	file, present := filepath.Join(dir, pki.FileName), copyOf(t, dir)
	check(t, pki.WriteFile(file, must(os.ReadFile(filepath.Join(leaked, pki.FileName)))(t)))
	admin.does(t, "rotate status", "has gone back from step 3 to step 0")
	forged.cannot(t, "status", "does not accept")
	h.Stop()
	_, err := hub.Start(t.Context(), h.Options)
	check(t, lacking(fmt.Sprint(err), "give it the latest one"))
	h.Options.Keys = present
	wantPassword(t, hubtest.StartWith(t, h.Options), "tuna")

	// Older backups are restored under the new keys, with the retired one beside them.
	admin.cannot(t, "restore "+backups+"/during --dry-run --keys "+leaked, "is neither in")
	for name, password := range map[string]string{"before": "swordfish", "during": "marlin"} {
		data := t.TempDir()
		admin.does(t, "restore "+backups+"/"+name+" --data "+data+" --keys "+present)
		restored := hubtest.StartWith(t, hub.Options{Data: data, Services: []string{"api"}})
		wantPassword(t, restored, password)
		wantNoValueUnder(t, restored, leaked)
		restored.Stop()
		admin.does(t, "restore "+backups+"/before --dry-run --keys "+filepath.Join(data, hub.KeysFolder))
	}
	check(t, os.RemoveAll(filepath.Join(present, "retired-"+must(pki.Load(leaked))(t).Ring().Origin)))
	admin.cannot(t, "restore "+backups+"/before --dry-run --keys "+present, "retired-")
}
