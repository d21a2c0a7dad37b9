package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/agenttest"
)

func TestDriftIsRepairedAndRecorded(t *testing.T) {
	m := start(t)
	m.assign("", deployment("", "image: one"), configMap("a", "k: v"))
	m.Await("p", events.PhaseApplied)

	m.patch(deployments+"web", "kubectl-edit", "spec: {template: {spec: {containers: [{name: web, image: two}]}}}")
	found := m.AwaitDifference(events.DifferenceRepaired)
	expectEqual(t, found.Manager, "kubectl-edit")
	expectEqual(t, found.Object.Fields, []events.FieldDiff{{Path: "/spec/template/spec/containers/0/image", Hub: "one", Member: "two", Value: []byte(`"two"`)}})
	m.expect(deployments+"web", "/spec/template/spec/containers/0/image", "one")

	// Taking the agent's label off does not hide a change.
	m.patch(configMaps+"a", "kubectl-replace", "{metadata: {labels: null, annotations: null}, data: {k: other}}")
	m.await(configMaps+"a", "/data/k", "v")
	m.delete(configMaps + "a")
	m.await(configMaps+"a", "/data/k", "v")
	m.Withdraw("p")
	m.Await("p", events.PhaseRemoved)
	m.expectGone(configMaps + "a")
}

func TestIfNotDriftedHoldsUntilSomethingEndsIt(t *testing.T) {
	m := start(t)
	const strategy = "whenToApply: IfNotDrifted"
	m.place(strategy, configMap("a", "k: one"))
	drift := func() {
		m.patch(configMaps+"a", "someone", "data: {k: drifted}")
		expectEqual(t, m.AwaitDifference(events.DifferenceHeld).Manager, "someone")
		expectEqual(t, m.Await("p", events.PhaseApplyFailed, "FoundDrifts").Drifts[0].Fields[0].Member, "drifted")
		m.expect(configMaps+"a", "/data/k", "drifted")
	}
	ended := func(state events.DifferenceState, value string) {
		m.AwaitDifference(state)
		m.Await("p", events.PhaseAvailable)
		m.expect(configMaps+"a", "/data/k", value)
	}

	drift()
	order := m.RepairOrder(m.manifests(configMap("a", ""))[0].Key)
	m.Send(order)
	ended(events.DifferenceRepaired, "one")

	drift()
	m.Send(order) // An order counts once.
	m.settle()
	m.expect(configMaps+"a", "/data/k", "drifted")
	m.assign(strategy, configMap("a", "k: two"))
	ended(events.DifferenceGone, "two")

	drift()
	m.Stop()
	m.patch(configMaps+"a", "someone", "data: {k: two}")
	m.Restart()
	ended(events.DifferenceGone, "two")
}

func TestFullComparisonSeesAdditionsAndNoDefaults(t *testing.T) {
	m := start(t)
	const strategy = "{whenToApply: IfNotDrifted, comparisonOption: FullComparison}"
	service := object("v1", "Service", "web", "spec: {ports: [{port: 80}]}")
	m.assign(strategy, configMap("a", "k: v"), service, deployment("", `image: one, resources: {limits: {cpu: "0.5"}}`))
	m.Await("p", events.PhaseApplied)
	m.patch(deployments+"web", "kube-controller-manager", `metadata: {annotations: {deployment.kubernetes.io/revision: "1"}}`)
	m.assign(strategy, configMap("a", "k: v"), strings.Replace(service, "80", "81", 1), deployment("", `image: two, resources: {limits: {memory: 1024Mi}}`))
	m.Await("p", events.PhaseApplied)
	m.expectNoDifference()

	m.patch(configMaps+"a", "kubectl-edit", "{data: {added: x}, metadata: {labels: {team: x}}}")
	found := m.AwaitDifference(events.DifferenceHeld)
	expectEqual(t, []string{found.Object.Fields[0].Path, found.Object.Fields[1].Path}, "[/data/added /metadata/labels/team]")

	m.Send(m.RepairOrder(found.Object.Key))
	m.await(configMaps+"a", "/data", "map[k:v]")
	m.Await("p", events.PhaseApplied)
}

func TestAdditionsAreReportedWithoutFailingWhenAlwaysApplying(t *testing.T) {
	m := start(t)
	m.place("comparisonOption: FullComparison", configMap("a", "k: v"))
	m.patch(configMaps+"a", "someone", "data: {k: changed, added: x}")
	m.await(configMaps+"a", "/data", "map[added:x k:v]")
	expectEqual(t, len(m.Await("p", events.PhaseAvailable, "/data/added").Drifts[0].Fields), 1)
}

func TestNoFalseDrift(t *testing.T) {
	m := start(t)
	hook := `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS}, webhooks: [
		{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: NS, name: x}, caBundle: Cg==}},
		{name: b.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: NS, name: x}}}]}`
	const hookPath = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/NS"
	m.assign("whenToApply: IfNotDrifted", hook, deployment("", `image: one, resources: {limits: {cpu: "0.5", memory: 1024Mi}}`))
	m.Await("p", events.PhaseApplied)

	rig.Check(t, m.send(api().Patch(types.StrategicMergePatchType), hookPath, "cainjector",
		"webhooks: [{name: a.example.com, clientConfig: {caBundle: Y2E=}}, {name: b.example.com, clientConfig: {caBundle: Y2E=}}]"))
	m.patch(deployments+"web", "operator", "{metadata: {labels: {team: x}}, spec: {minReadySeconds: 3}}")
	m.markReady()
	m.Await("p", events.PhaseAvailable)
	m.place("whenToApply: IfNotDrifted", strings.Replace(hook, "name: x", "name: z", 1))

	m.expectNoDifference()
	m.expect(hookPath, "/webhooks/0/clientConfig/caBundle", "Y2E=")
	m.expect(hookPath, "/webhooks/1/clientConfig/caBundle", "Y2E=")
}

func TestAnAutoscalerKeepsReplicas(t *testing.T) {
	m := start(t)
	const autoscalers = "/apis/autoscaling/v2/namespaces/NS/horizontalpodautoscalers/"
	m.post(autoscalers, "someone", object("autoscaling/v2", "HorizontalPodAutoscaler", "web",
		"spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}"))
	release := func(spec, image, want string) {
		m.assign("", deployment(spec, "image: "+image))
		m.Await("p", events.PhaseApplied)
		m.expect(deployments+"web", "/spec/replicas", want)
	}
	release("replicas: 2,", "one", "2")
	release("", "two", "2") // Nobody else owns the field yet.
	m.patch(deployments+"web/scale", "kube-controller-manager", "spec: {replicas: 7}")
	release("replicas: 3,", "three", "7")
	m.patch(deployments+"web/scale", "kube-controller-manager", "spec: {replicas: 5}")
	m.markReady()
	m.Await("p", events.PhaseAvailable)
	m.expect(deployments+"web", "/spec/replicas", "5")
	m.expectNoDifference()

	m.delete(autoscalers + "web")
	m.await(deployments+"web", "/spec/replicas", "3")
}

func TestIgnoredPathsAreLeftToTheMember(t *testing.T) {
	m := start(t)
	const strategy = "ignoreRules: [{kind: ConfigMap, name: a, paths: [/data/theirs]}, {group: apps, kind: Deployment, paths: [/spec/template/spec/containers/*/image]}]"
	m.assign(strategy, configMap("a", "theirs: first, k: one"), deployment("", "image: one"))
	m.Await("p", events.PhaseApplied)
	m.expect(configMaps+"a", "/data/theirs", "first")
	m.patch(configMaps+"a", "someone", "data: {theirs: changed}")
	m.patch(deployments+"web", "someone", "spec: {template: {spec: {containers: [{name: web, image: theirs}]}}}")

	m.assign(strategy, configMap("a", "theirs: second, k: two"), deployment("minReadySeconds: 1,", "image: two"))
	m.Await("p", events.PhaseApplied)

	m.expect(configMaps+"a", "/data", "map[k:two theirs:changed]")
	m.expect(deployments+"web", "/spec/template/spec/containers/0/image", "theirs")
	m.expectNoDifference()
}

func TestTheAgentBacksOffFromAnotherController(t *testing.T) {
	m := start(t)
	m.place("", configMap("a", "k: v"))
	m.Eventually(func() error {
		m.patch(configMaps+"a", "stubborn-operator", "data: {k: theirs}")
		return agenttest.Equal(strings.Contains(fmt.Sprint(m.Differences()), "Contested stubborn-operator"), true)
	})
	m.writes()
	m.Await("p", events.PhaseAvailable, "/data/k")
	m.settle()
	expectEqual(t, m.writes(), "[]")
	if repairs := len(m.Differences()); repairs > 10 {
		t.Errorf("it took %d repairs to give up", repairs)
	}
}

func TestAPersonIsNeverGivenUpOn(t *testing.T) {
	m := start(t)
	m.place("", configMap("a", "k: v"))
	for range 30 {
		m.patch(configMaps+"a", "kubectl-patch", "data: {k: theirs}")
		m.await(configMaps+"a", "/data/k", "v")
	}
	if all := fmt.Sprint(m.Differences()); strings.Contains(all, "Contested") {
		t.Error(all)
	}
}

func TestEachFieldNamesItsWriter(t *testing.T) {
	m := start(t)
	m.assign("whenToApply: IfNotDrifted", deployment("replicas: 1,", "image: one}, {name: proxy, image: one"))
	m.Await("p", events.PhaseApplied)
	m.patch(deployments+"web/scale", "kubectl", "spec: {replicas: 7}")
	found := m.AwaitDifference(events.DifferenceHeld)
	expectEqual(t, fmt.Sprint(found.Manager, found.Writers), "kubectl (scale)map[]")

	for container, manager := range map[string]string{"web": "kubectl-set", "proxy": "mesh"} {
		rig.Check(t, m.send(api().Patch(types.StrategicMergePatchType), deployments+"web", manager,
			"spec: {template: {spec: {containers: [{name: "+container+", image: two}]}}}"))
	}
	m.Eventually(func() error {
		all := m.Differences()
		return agenttest.Equal(all[len(all)-1].Writers, map[string]string{
			"/spec/replicas": "kubectl (scale)", "/spec/template/spec/containers/0/image": "kubectl-set", "/spec/template/spec/containers/1/image": "mesh",
		})
	})
}

func TestARepairThatLeavesAFieldSaysSo(t *testing.T) {
	m := start(t)
	m.place("{whenToApply: IfNotDrifted, comparisonOption: FullComparison}", configMap("a", "k: v"))
	m.patch(configMaps+"a", "operator", "data: {k: changed, added: x}")
	key := m.AwaitDifference(events.DifferenceHeld).Object.Key
	for orders := 1; orders <= 2; orders++ {
		m.Send(m.RepairOrder(key))
		m.Eventually(func() error { return agenttest.Equal(len(m.Differences()), 1+orders) })
		left := m.Differences()[orders]
		expectEqual(t, fmt.Sprint(left.State, " ", left.Unrepaired, len(left.Object.Fields)), "Held true 1")
	}
	m.expect(configMaps+"a", "/data", "map[added:x k:v]")
}
