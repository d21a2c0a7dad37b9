package pods

import (
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

const databases = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: databases.example.com}, spec: {
 group: example.com, scope: Namespaced, names: {kind: Database, plural: databases}, versions: [{name: v1, served: true, storage: true,
 subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

func TestAnOldReadyDoesNotLetAnEditThrough(t *testing.T) {
	database := func(size string) string {
		return "{apiVersion: example.com/v1, kind: Database, metadata: {name: main, namespace: NS}, spec: {size: " + size + "}}"
	}
	const generation = "get database main -n NS -o jsonpath={.metadata.generation}"
	waits := func(strategy string) func(ward) {
		return func(w ward) {
			w.place(strategy, database("small"))
			for i, c := range w.clusters {
				w.has(i, generation, "1")
				rig.Must(c.Kubectl(w.Context(), append(w.words("patch database main -n NS --subresource status --type merge -p"),
					`{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`)...))(w)
			}
			w.shows("rollout status NS -o json", `"phase": "Complete"`)
			w.apply(database("large"))
			w.shows("rollout status NS", "east: the health of some objects cannot be told")
			w.has(0, generation, "2")
			w.has(1, generation, "1")
		}
	}
	const long = "rollingUpdate: {unavailablePeriodSeconds: 3600}"
	w := startWard(t, "east", "west")
	w.onMembers(databases)
	w.apply(databases)
	w.each(map[string]func(ward){
		"condition": waits(long),
		"rule":      waits(long + `, applyStrategy: {healthRules: [{group: example.com, kind: Database, available: "object.status.conditions[0].status == 'True'"}]}`),
	})
}
