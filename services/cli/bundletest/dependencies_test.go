package bundletest

import (
	"strings"
	"testing"
)

func hubSecret(namespace, name, value string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: " + name + ", namespace: " + namespace + "}, data: {v: " + value + "}}\n---\n"
}

func TestEachClusterGetsWhatItsOutputOfAChartNeeds(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("dev", "dev")
	f.join("east", "prod")
	f.git.Commit("Add the chart", files{
		"app/Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n",
		"app/templates/web.yaml": `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: web, envFrom: [{secretRef: {name: {{ .Values.existingSecret | default "generated" }} }}]}]
{{- if not .Values.existingSecret }}
---
{apiVersion: v1, kind: Secret, metadata: {name: generated}}
{{- end }}
`})
	bundle := clusterBundle(`  helm:
    clusterValues:
    - {clusterSelector: {matchLabels: {env: prod}}, values: {existingSecret: prod}}
    - {clusterSelector: {matchLabels: {env: test}}, values: {existingSecret: test}}`)
	asking := strings.Replace(placement, "spec:\n", "spec:\n  dependencies: {include: true}\n", 1)
	const web = "Deployment.apps/shop/web Namespace/shop"

	// A source cannot reach into a namespace that the placement does not select.
	f.apply("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n" + hubSecret("shop", "prod", "b25l") + hubSecret("shop", "generated", "aHVi") + bundle + asking)
	f.wantKeys("east", "app", web)
	f.run(0, "", "status app", `Deployment "web" needs Secret/shop/prod, which is not in the placement; to take it from the hub, select the Namespace shop too`)

	f.apply(strings.Replace(asking, "  - {group: pennant", `  - {group: "", version: v1, kind: Namespace, name: shop, selectionScope: NamespaceOnly}`+"\n  - {group: pennant", 1))
	f.wantKeys("east", "app", web+" Secret/shop/prod")
	f.wantKeys("dev", "app", web+" Secret/shop/generated")
	f.wantData("dev", "Secret/shop/generated", "v", "")

	// The wait finds the placement by its dependency, and returns only once the edit has arrived.
	f.run(1, hubSecret("shop", "prod", "dHdv"), "plan --hub-only -f -", "east")
	f.apply(hubSecret("shop", "prod", "dHdv"))
	f.wantData("east", "Secret/shop/prod", "v", "dHdv")

	f.join("lab", "test")
	f.await("the new cluster", func() bool { return f.keys("lab", "app") == web })
	f.run(0, "", "explain app", `needs Secret/shop/test, which does not exist on the hub`)
	f.apply(hubSecret("shop", "test", "b25l"))
	f.wantKeys("lab", "app", web+" Secret/shop/test")
	f.wantKeys("east", "app", web+" Secret/shop/prod")
	if status := f.run(0, "", "status app"); strings.Contains(status, "needs") {
		t.Errorf("nothing is missing, and the status is\n%s", status)
	}
	f.run(0, "", "replay --verify")
}
