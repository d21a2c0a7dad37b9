package deploy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// A counter has no series until it first counts, so a canary without errors has none for them.
func TestTheManualsMetricGate(t *testing.T) {
	var requests atomic.Int64
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		n := requests.Add(100)
		_, _ = fmt.Fprintf(w, "http_requests_total{ring=\"sound\"} %d\nhttp_requests_total{ring=\"idle\"} 7\n", n)
		_, _ = fmt.Fprintf(w, "http_requests_total{ring=\"broken\"} %d\nhttp_errors_total{ring=\"broken\"} %d\n", n, n/10)
	}))
	defer app.Close()
	p := runPrometheus(t, rig.ForTest(t), fmt.Sprintf(
		"{global: {scrape_interval: 1s}, scrape_configs: [{job_name: app, static_configs: [{targets: [%q]}]}]}", app.Listener.Addr()))

	page := rig.Must(os.ReadFile("../../docs/staged-runs.md"))(t)
	gate := regexp.MustCompile(`query: (.*)\n +condition: "(.*)"`).FindStringSubmatch(string(page))
	passes := func(ring string) string { return "(" + strings.ReplaceAll(gate[1], "canary", ring) + ") " + gate[2] }
	rig.Eventually(t, func() error { return p.has(passes("sound")) })
	for _, ring := range []string{"broken", "idle", "absent"} {
		if p.has(passes(ring)) == nil {
			t.Errorf("the gate passes on a canary that is %s", ring)
		}
	}
}
