package hub_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
)

func TestADamagedHubIsBackedUp(t *testing.T) {
	h := hubtest.Start(t)
	data, file := h.Options.Data, filepath.Join(t.TempDir(), "hub.backup")
	must(asAdmin(t, h, shop, "apply", "-f", "-"))(t)
	pad(t, h, eventlog.SegmentEvents)
	check(t, h.Runner.Log.Trim(t.Context(), time.Now()))
	check(t, os.RemoveAll(filepath.Join(data, "archive")))

	check(t, lacking(must(asAdmin(t, h, "", "backup", "--out", file))(t), "placements: 1, secret values: 1", "none of its history"))
	fails(t, "event 1 is neither in NATS nor in the archive", "doctor", "--kubeconfig", h.Kubeconfig)
	check(t, lacking(scrape(t, h), "pennant_storage_damaged 1"))

	restored := t.TempDir()
	must(pennant(t, "", "restore", file, "--data", restored, "--keys", filepath.Join(data, hub.KeysFolder)))(t)
	wantPassword(t, hubtest.StartWith(t, hub.Options{Data: restored}))
}

func TestRepairHoldsTheMembers(t *testing.T) {
	h := hubtest.Start(t)
	data := h.Options.Data
	must(simulated.Start(t.Context(), h.Config, "east", nil))(t)
	must(asAdmin(t, h, `{apiVersion: v1, kind: ConfigMap, metadata: {name: unlucky, namespace: default}}`, "apply", "-f", "-"))(t)
	must(asAdmin(t, h, shop, "apply", "-f", "-", "--wait"))(t)
	h.Stop()

	path := filepath.Join(data, "nats/jetstream/HUB/streams/PENNANT_LOG/msgs/1.blk")
	content := must(os.ReadFile(path))(t)
	copy(content[bytes.Index(content, []byte("unlucky\r\n"))+9:], "harm")
	check(t, os.WriteFile(path, content, 0o600))
	_, err := hub.Start(t.Context(), h.Options)
	check(t, lacking(fmt.Sprint(err), "pennant repair --data "+data))
	check(t, lacking(must(pennant(t, "", "repair", "--data", data))(t), "about ConfigMap/default/unlucky", "held     1 cluster", "before-repair-"))

	h = hubtest.StartWith(t, h.Options)
	wantPassword(t, h)
	fails(t, "held: east", "doctor", "--kubeconfig", h.Kubeconfig)
	// The agent is held again if it had not yet told the hub where it stands.
	eventually(t, func() error {
		_, _ = asAdmin(t, h, "", "resume", "--all") // It fails while nothing is held.
		_, err := asAdmin(t, h, shop, "apply", "-f", "-", "--wait", "--timeout", "3s")
		return err
	})
	must(asAdmin(t, h, "", "replay", "--verify"))(t)
}
