package hub_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

func scrape(t *testing.T, h *hubtest.Hub) (ours string) {
	all := must(kubernetes.NewForConfigOrDie(h.Config).RESTClient().Get().AbsPath("/metrics").DoRaw(t.Context()))(t)
	for line := range strings.Lines(string(all)) {
		if strings.HasPrefix(line, "pennant_") {
			ours += line
		}
	}
	return ours
}

func TestDoctorAndMetrics(t *testing.T) {
	h := hubtest.Start(t)
	must(simulated.Start(t.Context(), h.Config, "east", nil))(t)
	must(asAdmin(t, h, shop, "apply", "-f", "-", "--wait"))(t)
	out := must(asAdmin(t, h, "", "doctor"))(t)
	check(t, lacking(out, "1 of 1 clusters are ready", "your certificate is valid", "no placement is kept waiting", "has room for"))

	metrics := scrape(t, h)
	check(t, lacking(metrics, `pennant_clusters{state="ready"} 1`, `pennant_placements{health="Available"} 1`,
		`pennant_placement_clusters{health="Available"} 1`, "pennant_log_writable 1", `pennant_events_total{service="rollout"}`))
	if strings.Contains(metrics, "east") || strings.Contains(metrics, "shop") {
		t.Errorf("a label names a cluster or a placement:\n%s", metrics)
	}

	for i := range 7 {
		must(asAdmin(t, h, "", "join", fmt.Sprint("new-", i), "--out", "-"))(t)
	}
	newer := simulated.New(simulated.Options{Facts: &events.Facts{Agent: "v0.3.0"}})
	check(t, newer.Start(t.Context(), h.Config, "west", nil))
	brief := filepath.Join(t.TempDir(), "kubeconfig")
	must(asAdmin(t, h, "", "user", "root", "--group", "system:masters", "--ttl", "24h", "--out", brief))(t)
	eventually(t, func() error {
		// Warnings alone leave the exit code at 0.
		return lacking(must(pennant(t, "", "doctor", "--kubeconfig", brief))(t),
			"your certificate expires on", "never joined: new-0, new-1, new-2, new-3, new-4 and 2 more", "API server not ready: west", "agent v0.3.0")
	})

	h.Stop()
	// The first try may still use the connection of the commands above.
	eventually(t, func() error {
		_, err := asAdmin(t, h, "", "doctor")
		return lacking(fmt.Sprint(err), "exit code 1", "no hub answers")
	})
}

func TestABrokenConnectionIsNamed(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, os.WriteFile(kubeconfig, fmt.Appendf(nil, `
clusters: [{name: hub, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: me, user: {token: any}}]
contexts: [{name: hub, context: {cluster: hub, user: me}}]
current-context: hub`, server.URL), 0o600))
	fails(t, "the connection to the hub at "+server.URL+" broke", "doctor", "--kubeconfig", kubeconfig)
}

func TestDoctorNamesAServiceThatDoesNotRun(t *testing.T) {
	h := hubtest.StartWith(t, hub.Options{Services: []string{"api", "members", "selector"}})
	must(asAdmin(t, h, shop, "apply", "-f", "-"))(t)
	fails(t, "no process answers for scheduler", "doctor", "--kubeconfig", h.Kubeconfig)
	check(t, lacking(scrape(t, h), `pennant_service_up{service="rollout"} 0`, `pennant_service_up{service="selector"} 1`))
	if metrics := scrape(t, h); strings.Contains(metrics, "pennant_service_wait_seconds{service=\"scheduler\"} 0\n") {
		t.Errorf("the scheduler is not shown to lag:\n%s", metrics)
	}
}

func TestDoctorNamesAServiceThatHangs(t *testing.T) {
	keys := t.TempDir()
	must(pki.Open(keys))(t)
	_, url := startNATS(t, keys)
	h := hubtest.StartWith(t, hub.Options{Keys: keys, NATS: url, Services: slices.DeleteFunc(hub.Services(), func(name string) bool { return name == "rollout" })})
	other := hubtest.StartWith(t, hub.Options{Keys: keys, NATS: url, Services: []string{"rollout"}})
	eventually(t, func() error {
		out, _ := asAdmin(t, h, "", "doctor")
		return lacking(out, "all answer")
	})

	hung, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	go other.Runner.Observe(func(_ *state.State, change *state.Change) {
		if change == nil {
			close(hung)
			<-release
		}
	})
	<-hung
	fails(t, "no process answers for rollout", "doctor", "--kubeconfig", h.Kubeconfig)
}
