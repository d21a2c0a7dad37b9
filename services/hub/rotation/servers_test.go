package rotation_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// Each process has a keys folder of its own here, as each pod has.
func TestAStepWaitsForEveryProcessAndServer(t *testing.T) {
	servers := bustest.StartCluster(t, 1)
	leaked, keys := copyOf(t, servers.KeysDir), " --keys "+servers.KeysDir
	h := hubtest.StartWith(t, hub.Options{Keys: copyOf(t, leaked), NATS: servers.URL(), Services: []string{"api"}})
	other := hubtest.StartWith(t, hub.Options{Keys: copyOf(t, leaked), NATS: servers.URL(), Services: []string{"members"}})
	deliver := func(to *hubtest.Hub) {
		check(t, pki.WriteFile(filepath.Join(to.Options.Keys, pki.FileName), must(os.ReadFile(filepath.Join(servers.KeysDir, pki.FileName)))(t)))
	}
	admin := user(h.Kubeconfig)
	eventually(t, func() error { return lacking(admin.does(t, "version"), "/api", "/members") })

	admin.does(t, "rotate start bus"+keys, "the hub has not read step 1")
	admin.cannot(t, "rotate switch --force --timeout 0s"+keys, "the hub has not read step 1")
	deliver(h)
	admin.cannot(t, "rotate switch --force --timeout 0s"+keys, "/members (step 0)", "NATS servers with other keys: nats-0")
	for _, step := range []string{"switch", "retire", ""} {
		deliver(h)
		deliver(other)
		servers.RestartAll(t)
		if step != "" {
			admin.does(t, "rotate "+step+keys)
		}
	}
	eventually(t, func() error {
		if out, err := admin.run(t, "", "rotate status"); err != nil || lacking(out, "behind") == nil {
			return fmt.Errorf("%s: %w", out, err)
		}
		return nil
	})
	admin.applies(t, shop("swordfish"))

	// The hub's CA has stayed, so it is the credentials that are refused.
	_, err := bus.Open(t.Context(), bus.Options{Keys: must(pki.Load(leaked))(t), URL: servers.URL()})
	if !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("the retired key gave %v", err)
	}
}
