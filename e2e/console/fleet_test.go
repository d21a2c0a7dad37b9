package console

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/source/sourcetest"
)

// markup is a member's error with what could pass for a tag. It must show as it is.
const markup = `admission webhook "limits" denied the request: memory limit is <nil>`

func amounts(cpu, memory string) map[string]resource.Quantity {
	return map[string]resource.Quantity{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory)}
}

// facts are what each cluster first reports.
var facts = events.Facts{
	Healthy: true, Agent: "v0.2.0", Kubernetes: "v1.34.0", NodeVersions: map[string]int{"v1.34.0": 3},
	Properties: map[string]string{"kubernetes-fleet.io/node-count": "3"},
	Capacity:   amounts("12", "48Gi"), Allocatable: amounts("11500m", "46Gi"), Available: amounts("7250m", "20Gi"),
}

// fleet is a real hub with simulated members.
type fleet struct {
	*testing.T
	rig     *rig.Rig
	hub     *rig.Hub
	git     *sourcetest.Git
	members map[string]*simulated.Member
}

// join adds a cluster, on which the placements named in outcomes do not become available.
func (f *fleet) join(name string, labels map[string]string, outcomes map[events.PlacementID]events.Outcome) {
	f.members[name] = simulated.New(simulated.Options{Facts: &facts, Outcome: func(a events.Assignment) events.Outcome {
		if outcome, set := outcomes[a.Placement]; set {
			return outcome
		}
		return events.Outcome{Phase: events.PhaseAvailable}
	}})
	rig.Check(f, f.members[name].Start(f.Context(), f.hub.Config, name, labels))
}

func (f *fleet) pennant(input string, args ...string) string {
	f.Helper()
	return rig.Must(f.hub.PennantWithInput(f.Context(), input, args...))(f)
}

func (f *fleet) apply(documents ...string) {
	f.Helper()
	f.pennant(strings.Join(documents, "\n---\n"), "apply", "-f", "-")
}

func settings(app, release string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: %s}
data: {release: %q, logLevel: info, timeout: 30s}`, app, release)
}

func app(name, spec string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Namespace
metadata: {name: %[1]s}
---
%[3]s
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata: {name: %[1]s}
spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: %[1]s}], %[2]s}`, name, spec, settings(name, "1.0"))
}

func where(labels string) string {
	return "policy: {affinity: {clusterAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {clusterSelectorTerms: [{labelSelector: {matchLabels: {" + labels + "}}}]}}}}"
}

func pick(n int) string {
	return fmt.Sprintf("policy: {placementType: PickN, numberOfClusters: %d}", n)
}

const shop = `apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterStagedUpdateStrategy
metadata: {name: careful}
spec:
  stages:
    - {name: staging, labelSelector: {matchLabels: {env: staging}}, afterStageTasks: [{type: Approval}]}
    - {name: canary, labelSelector: {matchLabels: {env: canary}}, afterStageTasks: [{type: TimedWait, waitTime: 2h}]}
    - {name: production, labelSelector: {matchLabels: {env: prod}}}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ResourceOverride
metadata: {name: regional, namespace: payments}
spec:
  resourceSelectors: [{group: "", version: v1, kind: ConfigMap, name: settings}]
  policy:
    overrideRules:
      - clusterSelector: {clusterSelectorTerms: []}
        jsonPatchOverrides: [{op: add, path: /data/region, value: "${MEMBER-CLUSTER-LABEL-KEY-region}"}]
---
apiVersion: pennant.dev/v1alpha1
kind: RolloutSequence
metadata: {name: main}
spec:
  displayName: Every cluster
  stages: [{fleets: [staging], soakDuration: 3d}, {fleets: [canary], soakDuration: 7d}, {fleets: [prod]}]`

// team is a namespace with a placement, and a user who may read only that.
var team = `apiVersion: v1
kind: Namespace
metadata: {name: wiki}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ResourcePlacement
metadata: {name: pages, namespace: wiki}
spec:
  resourceSelectors: [{group: "", version: v1, kind: ConfigMap, name: settings}]
  policy: {placementType: PickFixed, clusterNames: [prod-eu-1]}
---
` + reader("wiki")

// reader lets the user of that name read a namespace's placements and its part of the log.
func reader(namespace string) string {
	return fmt.Sprintf(`apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader, namespace: %s, labels: {pennant.dev/hub-policy: "true"}}
rules:
  - {apiGroups: [placement.kubernetes-fleet.io], resources: [resourceplacements], verbs: [get, list]}
  - {apiGroups: [pennant.dev], resources: [logs], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: reader, namespace: %[1]s, labels: {pennant.dev/hub-policy: "true"}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: reader}]`, namespace)
}

// auditor may read the log, and nothing else.
const auditor = `apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: log-reader, labels: {pennant.dev/hub-policy: "true"}}
rules: [{apiGroups: [pennant.dev], resources: [logs], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: log-reader, labels: {pennant.dev/hub-policy: "true"}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: log-reader}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: auditor}]`

// populate makes a small fleet with something of everything.
func (f *fleet) populate() {
	for _, name := range []string{"staging-eu", "staging-us", "canary-eu", "canary-us", "prod-eu-1", "prod-eu-2", "prod-eu-3", "prod-us-1", "prod-us-2", "prod-us-3", "prod-ap-1", "prod-ap-2"} {
		words := strings.Split(name, "-")
		f.join(name, map[string]string{"env": words[0], "region": words[1], "pennant.dev/fleet": words[0]}, map[string]map[events.PlacementID]events.Outcome{
			"prod-us-2": {"payments": {Phase: events.PhaseApplyFailed, Message: markup, Problems: []events.Problem{
				{Key: "Namespace/payments", Reason: "ManifestApplyFailed", Message: markup},
				{Key: "ConfigMap/payments/settings", Reason: "ManifestApplyFailed", Message: "exceeded quota: configmaps"},
			}, Warnings: []events.Warning{{Key: "Namespace/payments", Message: "it would violate PodSecurity"}}, Diffs: []events.ObjectDiff{
				{Key: "ConfigMap/payments/settings", Fields: []events.FieldDiff{{Path: "/data/timeout", Hub: "30s", Member: "45s"}}},
			}}},
			"prod-eu-2": {"gdpr-export": {Phase: events.PhaseAvailable, Problems: []events.Problem{
				{Key: "PersistentVolumeClaim/gdpr-export/archive", Applied: true, Reason: events.ReasonHoldsOtherObjects, Message: "it holds data"},
			}}},
			"prod-ap-1": {"search": {Phase: events.PhaseApplied, Message: "Deployment search: 1 of 3 replicas are ready"}},
		}[name])
	}
	rig.Must(f.hub.Kubectl(f.Context(), "wait", "--for=condition=Joined", "--timeout=120s", "memberclusters", "--all"))(f)
	f.apply(shop,
		app("checkout", "strategy: {type: External, autoRun: {strategyName: careful}}"), app("payments", where("env: prod")), app("search", where("region: ap")),
		app("cert-manager", "policy: {}"), app("ingress", "policy: {}"), app("gdpr-export", where("region: eu")), app("reports", pick(3)))
}

// grow adds clusters and placements, each of those on a tenth of the clusters.
func (f *fleet) grow(size int) {
	for i := range size {
		var outcomes map[events.PlacementID]events.Outcome
		if i%17 == 3 {
			outcomes = map[events.PlacementID]events.Outcome{"team-0007": {Phase: events.PhaseDegraded, Message: "Job migrate failed"}}
		}
		f.join(fmt.Sprintf("edge-%04d", i), map[string]string{"env": "edge", "region": fmt.Sprintf("zone-%02d", i%10)}, outcomes)
	}
	var apps []string
	for i := range size {
		apps = append(apps, app(fmt.Sprintf("team-%04d", i), where(fmt.Sprintf("region: zone-%02d", i%10))))
	}
	apps[7] = app("team-0007", where("env: edge"))
	f.apply(apps...)
}
