package pods

import (
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

func withDependencies(kind, group, name string) string {
	return `{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: ` + name + `},
 spec: {dependencies: {include: true}, resourceSelectors: [{group: ` + group + `, version: v1, kind: ` + kind + `},
  {group: "", version: v1, kind: Namespace, name: NS, selectionScope: NamespaceWithResourceSelectors}]}}`
}

func TestAWorkloadRunsWithItsDependencies(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs a cluster of its own")
	}
	w := startWard(t, "east")
	w.name = "shop"
	const sources = "envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: db}}]"
	job := `{apiVersion: batch/v1, kind: Job, metadata: {name: report, namespace: NS}, spec: {template: {spec: {restartPolicy: Never,
 containers: [{name: app, image: ` + rig.ShellImage + `, ` + script("true") + `, envFrom: [{configMapRef: {name: settings}}]}]}}}}`
	settings := func(level string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: NS}, data: {LEVEL: ` + level + `}}`
	}
	w.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: NS}}`, workload("Deployment", sources, "serviceAccountName: web"), job, settings("info"),
		`{apiVersion: v1, kind: ServiceAccount, metadata: {name: web, namespace: NS}}`,
		`{apiVersion: v1, kind: Service, metadata: {name: web, namespace: NS}, spec: {selector: {app: web}, ports: [{port: 8080}]}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: unused, namespace: NS}}`,
		withDependencies("Deployment", "apps", "web"), withDependencies("Job", "batch", "report"))
	w.shows("status web", `needs Secret/shop/db`, `secret "db" not found`)

	applyAndWait := func(object string) {
		rig.Must(w.hub.PennantWithInput(t.Context(), w.documents([]string{object}), "apply", "-f", "-", "--wait"))(t)
	}
	applyAndWait(`{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: NS}, stringData: {PASSWORD: secret}}`)
	w.has(0, "get secrets,services -n NS -o jsonpath={.items[*].metadata.name}", "db web")

	// Both placements have the ConfigMap, and it stays for as long as one does.
	applyAndWait(settings("debug"))
	w.apply(strings.Replace(job, `"true"`, `"false"`, 1))
	w.shows("status report", "spec.template: Invalid value: field is immutable")
	rig.Must(w.hub.PennantWithInput(t.Context(), w.documents([]string{withDependencies("Job", "batch", "report")}), "delete", "-f", "-", "--wait"))(t)
	w.has(0, "get configmap settings -n NS -o jsonpath={.data.LEVEL}", "debug")
}
