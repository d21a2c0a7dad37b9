package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/agenttest"
)

const (
	services = namespacePath + "/services/"
	// refused is an object that no member takes.
	refused = `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: NS, name: refused}, data: {"no spaces": v}}`
)

func TestNothingIsRemovedUntilTheRevisionIsApplied(t *testing.T) {
	m := start(t)
	renamed := func(container string) string {
		return strings.Replace(deployment("", container), "name: web}", "name: web-2}", 1)
	}
	const policy = admission + "validatingwebhookconfigurations/NS"
	m.applied(deployment("", "image: one"), configMap("old", "k: v"), webhook("Validating", "{url: 'https://127.0.0.1:1'}", "limitranges"))
	before := map[string]string{}
	for _, path := range []string{deployments + "web", configMaps + "old", policy} {
		before[path] = m.uid(path)
	}
	expectAll := func() {
		t.Helper()
		for path, uid := range before {
			m.expectAlive(path, uid)
		}
	}

	bad := renamed("image: two, resources: {requests: {memory: 2Gi}, limits: {memory: 1Gi}}")
	m.assign("", bad)
	m.Await("p", events.PhaseApplyFailed, m.expand("it stays until Deployment.apps/NS/web-2 is applied"))
	expectAll()
	m.Restart()
	m.Sync()
	m.Await("p", events.PhaseApplyFailed, "it stays until")
	expectAll()
	m.assign("type: ReportDiff", bad)
	m.Await("p", events.PhaseDiffReported, "only reports differences")
	expectAll()

	m.applied(renamed("image: two"))
	for path := range before {
		m.expectGone(path)
	}
}

func TestARemovalGoesOnWhenTheFailureEnds(t *testing.T) {
	m := start(t)
	m.place("", configMap("old", "k: v"))
	m.assign("", widget("{}"))
	m.Await("p", events.PhaseApplyFailed, "it stays until")
	m.post(crds, "someone", crd(anySchema))
	m.Await("p", events.PhaseAvailable)
	m.expectGone(configMaps + "old")
}

func TestAHeldDriftDoesNotHoldARemoval(t *testing.T) {
	m := start(t)
	m.place("whenToApply: IfNotDrifted", configMap("a", "k: v"), configMap("old", "k: v"))
	m.patch(configMaps+"a", "someone", "data: {k: changed}")
	m.AwaitDifference(events.DifferenceHeld)
	m.assign("whenToApply: IfNotDrifted", configMap("a", "k: v"))
	m.awaitDeletion(configMaps + "old")
}

func TestARemovalThatMakesRoomGoesFirst(t *testing.T) {
	m := start(t)
	service := func(name string, port int) string {
		return object("v1", "Service", name, fmt.Sprintf("spec: {type: NodePort, ports: [{port: 80, nodePort: %d}]}", port))
	}
	m.place("", service("old", 30080), service("other", 30081))
	old := m.uid(services + "old")

	// Room is not all that this revision lacks, so the Service that works stays.
	m.assign("", service("new", 30080), refused)
	m.Await("p", events.PhaseApplyFailed, "already allocated", "it stays until")
	m.expectAlive(services+"old", old)

	m.place("", service("new", 30080))
	m.expectGone(services + "old")
}

func TestARemovalMakesRoomInAQuota(t *testing.T) {
	m := start(t)
	const quota = namespacePath + "/resourcequotas/"
	use := func(n int) {
		m.patch(quota+"q/status", "kube", fmt.Sprintf(`status: {hard: {secrets: "1"}, used: {secrets: "%d"}}`, n))
	}
	secret := func(name string) string { return object("v1", "Secret", name, "data: {}") }
	m.place("", secret("old"), configMap("unrelated", "k: v"))
	m.post(quota, "someone", object("v1", "ResourceQuota", "q", `spec: {hard: {secrets: "1"}}`))
	use(1)

	m.assign("", secret("new"))
	m.awaitDeletion(secrets + "old")
	m.Await("p", events.PhaseApplyFailed, "exceeded quota")
	m.uid(configMaps + "unrelated")
	use(0)
	m.Await("p", events.PhaseAvailable)
	m.expectGone(configMaps + "unrelated")
}

func TestDroppingAWebhookThatRefusesTheRevisionGetsThrough(t *testing.T) {
	m := start(t)
	m.place("", configMap("a", "k: one"), webhook("Validating", "{url: 'https://127.0.0.1:1'}", "configmaps"))
	m.Eventually(func() error {
		err := m.send(api().Post().SetHeader("Content-Type", "application/json").Param("dryRun", "All"), configMaps, "probe", configMap("probe", "k: v"))
		return agenttest.Equal(err != nil, true)
	})
	m.place("", configMap("a", "k: two"))
	m.expect(configMaps+"a", "/data/k", "two")
}
