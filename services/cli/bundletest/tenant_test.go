package bundletest

import (
	"strings"
	"testing"
)

func tenant(more string) string {
	return `
---
apiVersion: pennant.dev/v1alpha1
kind: Tenant
metadata: {name: shop}
spec: {namespaces: [shop], clusterSelector: {matchLabels: {env: dev}}, ` + more + `}
`
}

func TestATenantsBundleKeepsToItsSources(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("east", "dev")
	f.git.Commit("First", files{"a.yaml": configMap("a", "1")})
	team := f.as("dana", "shop")
	for _, sources := range []string{"[]", `["$GIT/other"]`} {
		f.run(0, role("configmaps")+tenant("sources: "+sources), "apply -f -")
		team.run(2, teamBundle, "plan -f -", "is not among the sources of Tenant shop")
	}
	f.run(0, tenant(`sources: ["$GIT"]`), "apply -f -")
	team.apply(teamBundle)
	f.wantKeys("east", "shop/app", "ConfigMap/shop/a")
}

// A chart that is placed nowhere is rendered for some cluster all the same.
func TestATenantsChartReadsNoOtherCluster(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("bank", "prod")
	f.annotate("bank", "classified")
	f.git.Commit("A chart", files{
		"Chart.yaml":       "{apiVersion: v2, name: app, version: 1.0.0}",
		"templates/a.yaml": `{{ fail (print "it read " .Values.note) }}`,
	})
	_, bundle, _ := strings.Cut(teamBundle, "---")
	bundle += `  helm: {values: {note: "${MEMBER-CLUSTER-ANNOTATION-KEY-example.com/replicas}"}}`
	f.run(0, role("configmaps"), "apply -f -")
	f.run(2, bundle, "plan -f -", "it read classified")
	team := f.as("dana", "shop")
	team.run(2, bundle, "plan -f -", "has no annotation")
	f.run(0, tenant(""), "apply -f -")
	team.run(2, bundle, "plan -f -", "has no annotation")
}
