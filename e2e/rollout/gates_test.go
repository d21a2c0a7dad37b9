package rollout

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// TestMistakesWaitAtTheGates makes ordinary mistakes, under default settings, on two API servers.
func TestMistakesWaitAtTheGates(t *testing.T) {
	r, ctx := rig.ForTest(t), t.Context()
	f := fleet{hub: rig.Must(r.Hub(ctx))(t)}
	f.canary = rig.Must(r.Cluster(ctx, "canary", rig.ClusterOptions{}))(t)
	f.prod = rig.Must(r.Cluster(ctx, "prod", rig.ClusterOptions{}))(t)
	rig.Must(f.hub.Join(ctx, f.canary, "env=canary", "team=shop"))(t)
	rig.Must(f.hub.Join(ctx, f.prod, "env=prod", "team=shop"))(t)
	// Each step goes on from the one before.
	for _, step := range []struct {
		name string
		run  func(fleet)
	}{
		{"adoption", fleet.adoption}, {"from comparing to writing", fleet.startWriting}, {"undo", fleet.undoneChange},
		{"mistyped selector", fleet.mistypedSelector}, {"relabel", fleet.relabel}, {"deletion in a freeze", fleet.deletionInFreeze},
		{"shared object", fleet.sharedObject}, {"namespace", fleet.namespaceWithPlacement},
	} {
		if !t.Run(step.name, func(t *testing.T) { f.T = t; step.run(f) }) {
			return
		}
	}
}

const prodFreeze = `{apiVersion: pennant.dev/v1alpha1, kind: MaintenanceWindow, metadata: {name: sale},
 spec: {type: Freeze, clusterSelector: {matchLabels: {env: prod}}, once: [{start: "2020-01-01", end: "2120-01-01"}]}}`

// store is the namespace storefront with a release of some version, and more data.
func store(version, more string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: storefront}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: release, namespace: storefront}, data: {version: %q, %s}}`, version, more)
}

// placing is a placement of storefront on the clusters of a team.
func placing(name, team, policy, strategy string) string {
	return fmt.Sprintf(`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: %s}, spec: {
 resourceSelectors: [{group: "", version: v1, kind: Namespace, name: storefront}], strategy: {%s},
 policy: {affinity: {clusterAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {
  clusterSelectorTerms: [{labelSelector: {matchLabels: {team: %s}}}]}}}, %s}}}`, name, strategy, team, policy)
}

func (f fleet) write(documents ...string) {
	f.Helper()
	rig.Must(f.hub.PennantWithInput(f.Context(), "---\n"+strings.Join(documents, "\n---\n"), "apply", "-f", "-"))(f)
}

func (f fleet) thaw() { f.kubectl(f.hub.API, "delete maintenancewindow sale") }

func (f fleet) reaches(c *rig.Cluster, version string) {
	f.Helper()
	rig.Eventually(f, func() error {
		if got := f.version(c); got != version {
			return fmt.Errorf("%s has version %q, want %q", c.Name, got, version)
		}
		return nil
	})
}

func (f fleet) complete() {
	f.Helper()
	f.shows("rollout status shop --watch=false", "shop: Complete")
}

func (f fleet) adoption() {
	for _, c := range []*rig.Cluster{f.canary, f.prod} {
		rig.Must(c.Apply(f.Context(), "---\n"+store("by hand", "")))(f)
	}
	f.write(store("1", ""), `{apiVersion: v1, kind: ConfigMap, metadata: {name: new, namespace: storefront}}`,
		placing("shop", "shop", "", "rollingUpdate: {maxUnavailable: 0}"))
	f.shows("status shop", "exists and differs, and is overwritten in the cluster's turn; maxUnavailable is 0")
	for _, c := range []*rig.Cluster{f.canary, f.prod} {
		f.kubectl(c.API, "wait --for create --timeout 60s configmap/new -n storefront")
	}
	f.versions("by hand", "by hand")
	f.write(placing("shop", "shop", "", ""))
	f.complete()
	f.versions("1", "1")
}

func (f fleet) startWriting() {
	f.write(placing("shop", "shop", "", "applyStrategy: {type: ReportDiff}"), store("2", ""))
	f.shows("status shop", "shop: Differs")
	f.complete()
	f.write(prodFreeze, placing("shop", "shop", "", ""))
	f.reaches(f.canary, "2")
	f.shows("status shop", "it has yet to get the new applyStrategy; holding back prod: frozen by sale")
	f.versions("2", "1")
	f.thaw()
	f.complete()
	f.versions("2", "2")
}

func (f fleet) undoneChange() {
	f.write(store("bad", ""))
	f.complete()
	f.shows("rollout history shop", "last good")
	f.pennant("rollout undo shop --to-revision 1")
	f.reaches(f.prod, "2")
	f.write(store("bad", "other: edit"))
	f.shows("status shop", "it still has the undone change to ConfigMap/storefront/release")
	f.shows("status", "2/2")
	f.versions("2", "2")
	f.write(store("3", "other: edit"))
	f.complete()
	f.versions("3", "3")
}

func (f fleet) mistypedSelector() {
	f.write(placing("shop", "shpo", "", ""))
	f.shows("status shop", "withdraw the placement from 2 of its 2 clusters")
	f.versions("3", "3")
	f.write(placing("shop", "shop", "", ""))
	f.complete()
}

func (f fleet) relabel() {
	f.kubectl(f.hub.API, "label --overwrite membercluster canary team=other")
	for _, command := range []string{"status", "doctor"} {
		f.shows(command, "canary (team=other) no longer matches")
	}
	f.write(placing("shop", "shop", "whenNoLongerMatching: Leave", ""))
	f.kubectl(f.canary.API, "wait --for delete --timeout 60s configmap/new -n storefront")
	f.kubectl(f.hub.API, "label --overwrite membercluster canary team=shop")
	f.kubectl(f.canary.API, "wait --for create --timeout 60s configmap/new -n storefront")
	f.complete()
}

func (f fleet) deletionInFreeze() {
	const uid = "get configmap new -n storefront -o jsonpath={.metadata.uid}"
	before := f.kubectl(f.prod.API, uid)
	mistyped := strings.Replace(prodFreeze, "env: prod", "env: prdo", 1)
	if _, err := f.hub.Apply(f.Context(), "---\n"+mistyped, "--warnings-as-errors"); err == nil || !strings.Contains(err.Error(), "selects no cluster") {
		f.Errorf("a freeze with a mistyped label gave %v", err)
	}
	f.write(prodFreeze)
	f.kubectl(f.hub.API, "delete crp shop")
	f.kubectl(f.canary.API, "wait --for delete --timeout 60s configmap/new -n storefront")
	f.shows("status shop", "deleted, and not yet withdrawn: frozen by sale")
	rig.Check(f, f.hub.Restart(f.Context()))
	f.write(placing("shop", "shop", "", ""))
	f.thaw()
	f.shows("status shop", "shop: Available")
	if after := f.kubectl(f.prod.API, uid); after != before {
		f.Errorf("the ConfigMap on prod was replaced: its UID was %s and is %s", before, after)
	}
}

func (f fleet) sharedObject() {
	f.write(placing("gated", "shop", "", "type: External, autoRun: {strategyName: rings}"),
		`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterStagedUpdateStrategy, metadata: {name: rings}, spec: {stages: [
 {name: canary, labelSelector: {matchLabels: {env: canary}}},
 {name: prod, labelSelector: {matchLabels: {env: prod}}, beforeStageTasks: [{type: Approval}]}]}}`)
	awaitApproval := func(run string) { f.shows("rollout status gated --watch=false", "--run "+run+" --stage prod") }
	awaitApproval("gated-1")
	f.pennant("rollout approve gated")
	f.shows("status gated", "gated: Available")

	f.write(store("4", ""))
	awaitApproval("gated-2")
	f.shows("rollout status shop --watch=false", "not yet applied on prod: ConfigMap/storefront/release: it is shared with placement gated")
	f.versions("4", "3")
	f.pennant("rollout approve gated")
	f.shows("status shop", "shop: Available")
	f.versions("4", "4")
}

func (f fleet) namespaceWithPlacement() {
	f.write(`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ResourcePlacement, metadata: {name: own, namespace: storefront},
 spec: {resourceSelectors: [{group: "", version: v1, kind: ConfigMap, name: new}]}}`)
	f.shows("status storefront/own", "storefront/own: Available")
	if _, err := f.hub.Kubectl(f.Context(), "delete", "namespace", "storefront"); err == nil || !strings.Contains(err.Error(), "it holds the ResourcePlacement own") {
		f.Fatalf("deleting the namespace gave %v", err)
	}
	f.kubectl(f.hub.API, "delete rp own -n storefront")
	f.kubectl(f.hub.API, "delete namespace storefront")
	f.shows("status shop", "so it is held")
	f.versions("4", "4")
}
