package bundletest

import (
	"strings"
	"testing"
)

func TestAChartsWorkloadIsDividedByItsLargestCount(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("dev-1", "dev")
	f.join("east", "prod")
	f.git.Commit("Add the chart", files{
		"app/Chart.yaml": chart["app/Chart.yaml"],
		"app/templates/web.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {replicas: {{ .Values.replicas }} }
{{- if .Values.worker }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec: {replicas: 3}
{{- end }}
`,
	})
	const values = `  helm:
    values: {replicas: 1}
    clusterValues:
    - {clusterSelector: {matchLabels: {env: prod}}, values: {replicas: 6, worker: true}}`
	f.run(0, clusterBundle(values)+`apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: app}
spec:
  resourceSelectors: [{group: pennant.dev, version: v1alpha1, kind: ClusterBundle, name: app}]
  policy: {replicas: {division: Weighted}}
`, "apply --wait -f -")
	f.run(0, "", "explain app",
		`web: 6 of 6 replicas placed\s+CLUSTER.*\ndev-1 +1 +\S+ +3 +3 +yes.*\neast +1 +\S+ +3 +3 +yes`,
		`worker: 3 of 3 replicas placed\s+CLUSTER.*\ndev-1 +1 +\S+ +0 +- +- +does not get this workload\neast +1 +\S+ +3 +3 +yes`)
}

func TestAMistypedWeightIsNamed(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("east", "dev")
	out := f.run(0, `{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: p}, spec: {
 resourceSelectors: [{group: "", version: v1, kind: Namespace, name: default}], policy: {replicas: {division: Weighted, weights: [
 {clusterSelector: {matchLabels: {env: dev}}, weight: 1}, {clusterSelector: {matchLabels: {evn: dev}}, weight: 2}]}}}}`, "apply -f -")
	if !strings.Contains(out, "weights[1].clusterSelector: it selects no cluster") || strings.Contains(out, "weights[0]") {
		t.Errorf("the warnings are wrong:\n%s", out)
	}
}
