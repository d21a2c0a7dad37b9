package deploy

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/internal/porttest"
)

type prometheus struct{ address string }

func startPrometheus(t *testing.T, r *rig.Rig, hub *rig.Hub, rules string) prometheus {
	kubeconfig := filepath.Join(r.Dir, "prometheus.kubeconfig")
	rig.Must(hub.Pennant(t.Context(), "apply", "-f", filepath.Join(rig.Must(rig.Root())(t), "docs", "examples", "access", "metrics.yaml")))(t)
	rig.Must(hub.Pennant(t.Context(), "user", "prometheus", "--out", kubeconfig))(t)
	credentials := rig.Must(rig.Connect(kubeconfig))(t).Config
	for name, data := range map[string][]byte{"ca.crt": credentials.CAData, "user.crt": credentials.CertData, "user.key": credentials.KeyData} {
		rig.Check(t, os.WriteFile(filepath.Join(r.Dir, name), data, 0o600))
	}
	return runPrometheus(t, r, fmt.Sprintf(`
global: {scrape_interval: 2s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - job_name: pennant
    scheme: https
    tls_config: {ca_file: ca.crt, cert_file: user.crt, key_file: user.key}
    static_configs: [{targets: [%q]}]
`, rules, hub.Address))
}

// runPrometheus returns once the target of the given configuration has been scraped.
func runPrometheus(t *testing.T, r *rig.Rig, configuration string) prometheus {
	config := filepath.Join(r.Dir, "prometheus.yaml")
	rig.Check(t, os.WriteFile(config, []byte(configuration), 0o600))
	p := prometheus{porttest.One(t)}
	process := rig.Must(r.Start("prometheus", rig.Must(rig.Tool("prometheus"))(t),
		"--config.file", config, "--web.listen-address", p.address, "--storage.tsdb.path", filepath.Join(r.Dir, "tsdb")))(t)
	rig.Check(t, process.Await(t.Context(), func() error { return p.has(`up == 1`) }))
	return p
}

// has returns nil if a query has a result.
func (p prometheus) has(query string) error {
	response, err := http.PostForm("http://"+p.address+"/api/v1/query", url.Values{"query": {query}})
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && !strings.Contains(string(body), `"value"`) {
		return fmt.Errorf("%s gave %s", query, body)
	}
	return err
}

func TestTheDashboardAndTheAlertsFitTheMetrics(t *testing.T) {
	r := rig.ForTest(t)
	dir := filepath.Join(rig.Must(rig.Root())(t), "deploy", "monitoring")
	hub := rig.Must(r.Hub(t.Context()))(t)
	p := startPrometheus(t, r, hub, filepath.Join(dir, "alerts.yaml"))

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	rig.Check(t, json.Unmarshal(rig.Must(os.ReadFile(filepath.Join(dir, "dashboard.json")))(t), &dashboard))
	rules := string(rig.Must(os.ReadFile(filepath.Join(dir, "alerts.yaml")))(t))
	queries := regexp.MustCompile(`pennant_\w+(\{.*?\})?`).FindAllString(rules, -1)
	if len(queries) == 0 || len(dashboard.Panels) == 0 {
		t.Fatal("found no rules or no panels")
	}
	for _, panel := range dashboard.Panels {
		queries = append(queries, panel.Targets[0].Expr)
	}
	for _, query := range queries {
		rig.Eventually(t, func() error { return p.has(query) })
	}
	if out := strings.TrimSpace(hub.Process.Output()); strings.Count(out, "\n") > 0 {
		t.Errorf("a hub in good health said more than that it is ready:\n%s", out)
	}
	hub.Process.Kill()
	rig.Eventually(t, func() error { return p.has(`ALERTS{alertname="PennantDown"} and on () (up == 0)`) })
}
