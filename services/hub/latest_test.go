package hub_test

import (
	"path/filepath"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pennant-fleet/pennant/services/hub/hubtest"
)

func TestALeaseInABatchSurvivesARestartAndIsInNoBackup(t *testing.T) {
	const batch = shop + `---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: lock, namespace: shop}, spec: {holderIdentity: the-holder}}`
	h := hubtest.Start(t)
	leases := func() int {
		return len(must(kubernetes.NewForConfigOrDie(h.Config).CoordinationV1().Leases("").List(t.Context(), metav1.ListOptions{}))(t).Items)
	}
	// It exits with 1 because there are changes.
	if out, _ := asAdmin(t, h, batch, "plan", "-f", "-"); leases() != 0 {
		t.Errorf("a plan made the Lease: %s", out)
	}
	check(t, lacking(must(asAdmin(t, h, batch, "apply", "-f", "-"))(t), "lock created"))
	h.Stop()
	h = hubtest.StartWith(t, h.Options)
	check(t, lacking(must(asAdmin(t, h, batch, "apply", "-f", "-"))(t), "lock unchanged"))
	backups := t.TempDir()
	must(asAdmin(t, h, "", "backup", "--out", filepath.Join(backups, "hub.backup")))(t)
	if found := holding(t, "the-holder", backups); len(found) > 0 {
		t.Error("the backup holds the Lease")
	}
	check(t, lacking(must(asAdmin(t, h, batch, "delete", "-f", "-"))(t), "lock deleted"))
	if leases() != 0 {
		t.Error("the Lease is still there")
	}
}
