// Package rollout runs staged rollouts on real kube-apiservers, with kubectl and
// a real Prometheus.
package rollout

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/internal/porttest"
)

const examples = "../../docs/examples/"

type fleet struct {
	*testing.T
	hub          *rig.Hub
	canary, prod *rig.Cluster
	// errorRate is what Prometheus scrapes; while it is nil there is no such metric.
	errorRate *atomic.Pointer[float64]
}

func TestStagedRollouts(t *testing.T) {
	r, ctx := rig.ForTest(t), t.Context()
	f := fleet{errorRate: new(atomic.Pointer[float64])}
	f.hub = rig.Must(r.Hub(ctx, "--metrics-server", "main="+startPrometheus(t, r, f.errorRate)))(t)
	f.canary = rig.Must(r.Cluster(ctx, "canary", rig.ClusterOptions{}))(t)
	f.prod = rig.Must(r.Cluster(ctx, "prod", rig.ClusterOptions{}))(t)
	rig.Must(f.hub.Join(ctx, f.canary, "env=canary"))(t)
	rig.Must(f.hub.Join(ctx, f.prod, "env=prod"))(t)
	// Each step goes on from the one before.
	for _, step := range []struct {
		name string
		run  func(fleet)
	}{{"approval", fleet.approval}, {"rollback", fleet.rollback}, {"freeze", fleet.freeze}, {"metric gate", fleet.metricGate}} {
		if !t.Run(step.name, func(t *testing.T) { f.T = t; step.run(f) }) {
			return
		}
	}
}

func startPrometheus(t *testing.T, r *rig.Rig, errorRate *atomic.Pointer[float64]) string {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		if rate := errorRate.Load(); rate != nil {
			_, _ = fmt.Fprintln(w, "error_rate", *rate) // Prometheus scrapes again
		}
	}))
	t.Cleanup(app.Close)
	config := filepath.Join(r.Dir, "prometheus.yaml")
	rig.Check(t, os.WriteFile(config, fmt.Appendf(nil,
		"scrape_configs: [{job_name: app, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", app.Listener.Addr()), 0o600))
	address := porttest.One(t)
	rig.Must(r.Start("prometheus", rig.Must(rig.Tool("prometheus"))(t),
		"--config.file", config, "--web.listen-address", address, "--storage.tsdb.path", filepath.Join(r.Dir, "prometheus")))(t)
	return "http://" + address
}

func (f fleet) kubectl(api rig.API, line string, more ...string) string {
	f.Helper()
	return rig.Must(api.Kubectl(f.Context(), append(strings.Fields(line), more...)...))(f)
}

func (f fleet) pennant(line string) string {
	f.Helper()
	return rig.Must(f.hub.Pennant(f.Context(), strings.Fields(line)...))(f)
}

// shows waits until a pennant command prints a text.
func (f fleet) shows(line, want string) {
	f.Helper()
	rig.Eventually(f, func() error {
		if got, err := f.hub.Pennant(f.Context(), strings.Fields(line)...); !strings.Contains(got, want) {
			return fmt.Errorf("pennant %s lacks %q (%w):\n%s", line, want, err, got)
		}
		return nil
	})
}

func (f fleet) version(c *rig.Cluster) string {
	f.Helper()
	return f.kubectl(c.API, "get configmap release -n storefront --ignore-not-found -o jsonpath={.data.version}")
}

func (f fleet) versions(canary, prod string) {
	f.Helper()
	if a, b := f.version(f.canary), f.version(f.prod); a != canary || b != prod {
		f.Fatalf("the canary has version %q and prod %q, want %q and %q", a, b, canary, prod)
	}
}

func (f fleet) approval() {
	f.kubectl(f.hub.API, "apply -f "+examples+"staged-rollout.yaml")
	f.shows("rollout status storefront", "stage prod waits for approval to start")
	rig.Check(f, f.hub.Restart(f.Context()))
	f.versions("1", "")
	// KubeFleet's way, here without observedGeneration.
	f.kubectl(f.hub.API, "patch careq storefront-1-before-prod --subresource status --type merge -p",
		`{"status":{"conditions":[{"type":"Approved","status":"True","reason":"lgtm","message":"","lastTransitionTime":"2030-01-01T00:00:00Z"}]}}`)
	f.kubectl(f.hub.API, "wait --for condition=ApprovalAccepted --timeout 60s careq/storefront-1-before-prod")
	f.kubectl(f.hub.API, "wait --for condition=Succeeded --timeout 60s csur/storefront-1")
	f.versions("1", "1")
	f.shows("rollout status storefront", "approved by admin")
	for _, version := range []string{"v1", "v1beta1", "v1alpha1"} {
		resource := "clusterstagedupdateruns." + version + ".placement.kubernetes-fleet.io"
		if got := f.kubectl(f.hub.API, "get "+resource+" -o jsonpath={..stagesStatus..clusterName}"); got != "canary prod" {
			f.Errorf("%s lists the clusters %q", version, got)
		}
	}
}

func (f fleet) rollback() {
	f.pennant("apply -f " + examples + "staged-rollout-bad.yaml")
	f.shows("rollout status storefront", "Deployment.apps/storefront/search")
	f.versions("2", "1")
	if _, err := f.hub.Pennant(f.Context(), "rollout", "status", "storefront", "--timeout", "90s"); err == nil || !strings.Contains(err.Error(), "rolled back") {
		f.Fatalf("following the rollout gave %v", err)
	}
	f.versions("1", "1")
	if left := f.kubectl(f.canary.API, "get deployments -n storefront -o name"); left != "" {
		f.Errorf("the canary still has %s", left)
	}
	if _, err := f.hub.Kubectl(f.Context(), "wait", "--for=condition=ClusterResourcePlacementAvailable", "--timeout=1s", "crp/storefront"); err == nil {
		f.Error("a wait for the failed edit returned on the older revision's health")
	}
	f.shows("rollout history storefront", "rolled back, run storefront-2 RolledBack")
}

func (f fleet) freeze() {
	f.kubectl(f.hub.API, "apply -f "+examples+"windows.yaml")
	end := time.Now().Add(24 * time.Hour).UTC().Format(time.RFC3339)
	rig.Must(f.hub.Apply(f.Context(), `{"apiVersion": "pennant.dev/v1alpha1", "kind": "MaintenanceWindow", "metadata": {"name": "today"},
"spec": {"type": "Freeze", "clusterSelector": {}, "once": [{"start": "2020-01-01", "end": "`+end+`"}]}}`))(f)
	f.kubectl(f.hub.API, "delete deployment search -n storefront")
	f.shows("rollout status storefront", "frozen by today, until "+end)
	f.kubectl(f.prod.API, "patch configmap release -n storefront -p", `{"data":{"version":"drifted"}}`)
	rig.Eventually(f, func() error {
		if got := f.version(f.prod); got != "1" {
			return fmt.Errorf("drift is not repaired during the freeze: %q", got)
		}
		return nil
	})
	f.versions("1", "1")
	f.pennant("rollout hotfix storefront --reason outage")
	f.shows("rollout status storefront", "waits for approval")
	f.pennant("rollout approve storefront")
	f.pennant("rollout status storefront --timeout 60s")
	f.versions("2", "2")
	f.shows("log -o json", `"reason":"outage"`)
	f.shows("rollout status storefront", "Hotfix allowed by admin")
	f.kubectl(f.hub.API, "delete maintenancewindows --all")
}

const gated = `
apiVersion: v1
kind: ConfigMap
metadata: {name: gated, namespace: default}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: StagedUpdateRun
metadata: {name: one, namespace: default}
spec: {placementName: gated, stagedRolloutStrategyName: gated, state: Run}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ResourcePlacement
metadata: {name: gated, namespace: default}
spec:
  resourceSelectors: [{group: "", version: v1, kind: ConfigMap, name: gated}]
  strategy: {type: External}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: StagedUpdateStrategy
metadata: {name: gated, namespace: default}
spec:
  stages:
  - name: canary
    labelSelector: {matchLabels: {env: canary}}
    afterStageTasks: [{type: TimedWait, waitTime: 1s}]
    metricGates: [{name: errors, server: main, query: 'max(error_rate{job="app"})', condition: "< 0.01"}]
  - name: prod
    labelSelector: {matchLabels: {env: prod}}
    maxConcurrency: 2
    metricGates: [{name: typo, server: main, query: "max(", condition: "> 0"}]
`

func (f fleet) metricGate() {
	const status = "rollout status default/gated"
	rig.Must(f.hub.Apply(f.Context(), gated))(f)
	f.shows(status, "the query gave no data")
	f.errorRate.Store(new(0.5))
	f.shows(status, "0.5 is not < 0.01")
	if got := f.kubectl(f.prod.API, "get configmap gated --ignore-not-found -o name"); got != "" {
		f.Fatal("the revision passed a gate that is breached")
	}
	f.errorRate.Store(new(0.0))
	f.shows(status, "parse error")
	f.kubectl(f.prod.API, "get configmap gated")
	f.pennant("rollout skip default/gated --stage prod --reason typo")
	f.kubectl(f.hub.API, "wait --for condition=Succeeded --timeout 60s -n default sur/one")
}
