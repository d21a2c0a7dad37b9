// Package placement drives KubeFleet's placement API with kubectl, against a
// hub and a real member cluster.
package placement

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

type fleet struct {
	hub    *rig.Hub
	member *rig.Cluster
}

func TestPlacement(t *testing.T) {
	r := rig.ForTest(t)
	f := fleet{rig.Must(r.Hub(t.Context()))(t), rig.Must(r.Cluster(t.Context(), "eu-1", rig.ClusterOptions{}))(t)}
	rig.Must(f.hub.Join(t.Context(), f.member, "env=prod", "zone=a", "tier=gold"))(t)
	t.Run("examples and views", f.examples)
	t.Run("a kind that the member lacks", f.lackingKind)
	t.Run("refusals", f.refusals)
	t.Run("dry runs", f.dryRuns)
}

// prints waits until kubectl's output matches a pattern.
func prints(t *testing.T, api rig.API, command, pattern string) {
	t.Helper()
	rig.Eventually(t, func() error {
		out, err := api.Kubectl(t.Context(), strings.Fields(command)...)
		if err == nil && !regexp.MustCompile(pattern).MatchString(out) {
			err = fmt.Errorf("kubectl %s printed %q, which does not match %q", command, out, pattern)
		}
		return err
	})
}

func (f fleet) examples(t *testing.T) {
	hub, examples := f.hub.API, filepath.Join(rig.Must(rig.Root())(t), "docs", "examples")
	rig.Must(hub.Kubectl(t.Context(), "apply", "-f", filepath.Join(examples, "placement.yaml"), "-f", filepath.Join(examples, "override.yaml")))(t)
	prints(t, f.member.API, "get cm settings -n checkout -o jsonpath={.data}", `^{"logLevel":"debug","zone":"a"}$`)
	prints(t, hub, "get crp checkout", `checkout +1 +False +1 +True +1`)
	prints(t, hub, "get cluster eu-1", `eu-1 +True`)

	const parent, latest = " -l kubernetes-fleet.io/parent-CRP=checkout", ",kubernetes-fleet.io/is-latest-snapshot=true"
	prints(t, hub, "get crb"+parent, `checkout-eu-1-[0-9a-f]{8} +True +True`)
	prints(t, hub, "get crs"+parent+latest+" -o jsonpath={.items[*].spec.selectedResources[*].kind}", `^ConfigMap Namespace$`)
	prints(t, hub, "get csps"+parent+latest+" -o jsonpath={.items[*].status.targetClusters[*].clusterName}", `^eu-1$`)
	prints(t, hub, "get resourceoverridesnapshot settings-0 -n checkout -o name", `settings-0`)

	rig.Must(hub.Apply(t.Context(), `{apiVersion: placement.kubernetes-fleet.io/v1alpha1, kind: ClusterResourcePlacementEviction,
 metadata: {name: leave}, spec: {placementName: checkout, clusterName: eu-1}}`))(t)
	prints(t, hub, "get crpe leave", `leave +True +False`)
}

const widgets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, subresources: {status: {}},
     schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

const widgetPlacement = `
apiVersion: v1
kind: Namespace
metadata: {name: toys}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: top, namespace: toys}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata: {name: toys}
spec:
  resourceSelectors: [{group: "", version: v1, kind: Namespace, name: toys}]
  policy: {placementType: PickN, numberOfClusters: 1}
  statusReportingScope: NamespaceAccessible
  strategy: {reportBackStrategy: {type: Mirror, destination: OriginalResource}}`

func (f fleet) lackingKind(t *testing.T) {
	hub, member := f.hub.API, f.member.API
	rig.Must(hub.Apply(t.Context(), widgets))(t)
	prints(t, hub, "get widgets", "")
	rig.Must(hub.Apply(t.Context(), widgetPlacement))(t)
	prints(t, hub, "get crps toys -n toys -o jsonpath={.sourceStatus.conditions}", "does not serve example.com/v1 Widget")

	rig.Must(member.Apply(t.Context(), widgets))(t)
	prints(t, member, `patch widget top -n toys --subresource=status --type=merge -p {"status":{"spinning":true}}`, "patched")
	prints(t, hub, "get widget top -n toys -o jsonpath={.status}", `^{"spinning":true}$`)
}

func (f fleet) refusals(t *testing.T) {
	for command, want := range map[string]string{
		`patch crp toys --type=merge -p {"spec":{"policy":{"placementType":"PickAll","numberOfClusters":null}}}`: "placementType cannot be changed",
		`patch crp toys --type=merge -p {"spec":{"statusReportingScope":"ClusterScopeOnly"}}`:                    "statusReportingScope cannot be changed",
		`patch crp checkout --type=merge -p {"spec":{"strategy":{"rollingUpdate":{"maxSurge":"101%"}}}}`:         "maxSurge",
		`patch crp checkout --type=merge -p {"spec":{"policy":{"clusterNames":["a"]}}}`:                          "does not take it",
		`patch resourceoverride settings -n checkout --type=merge -p {"spec":{"placement":null}}`:                "placement cannot be added, changed or removed",
		`patch crpe leave --type=merge -p {"spec":{"clusterName":"other"}}`:                                      "clusterName cannot be changed",
		`patch crpdb checkout --type=merge -p {"spec":{"minAvailable":1}}`:                                       "not both",
		`delete crs checkout-0-snapshot`: "read-only",
	} {
		if _, err := f.hub.Kubectl(t.Context(), strings.Fields(command)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("kubectl %s: got %v, want %q", command, err, want)
		}
	}
}
