package agent_test

import (
	"fmt"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/agenttest"
)

func TestHealthBelongsToTheRevision(t *testing.T) {
	m := start(t)
	m.assign("", deployment("", "image: one"))
	m.Await("p", events.PhaseApplied, "ManifestNotAvailableYet")
	m.markReady()
	m.Await("p", events.PhaseAvailable)

	m.assign("", deployment("", "image: two"))
	m.Await("p", events.PhaseApplied)
	for _, report := range m.Reports() {
		for _, o := range report.Outcomes {
			if o.Release == 2 && o.Outcome.Phase == events.PhaseAvailable {
				t.Errorf("the new release was reported with the old health")
			}
		}
	}
}

func TestJobsClaimsAndCustomObjectsAreJudged(t *testing.T) {
	m := start(t)
	m.assign("", crd(anySchema), widget("{}"), job("j", "", "one"),
		object("v1", "PersistentVolumeClaim", "data", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"))
	m.Await("p", events.PhaseApplied, "Job", "not Bound")
	m.patch(namespacePath+"/persistentvolumeclaims/data/status", "controller", "status: {phase: Bound}")
	m.patch(widgets+"w/status", "controller", `status: {conditions: [{type: Ready, status: "False", message: warming up}]}`)
	m.Await("p", events.PhaseApplied, "warming up")
	m.patch(jobs+"j/status", "controller", jobFailed)
	m.Await("p", events.PhaseDegraded, "Job.batch")

	m.assign("", crd(anySchema), widget("{}"))
	m.patch(widgets+"w/status", "controller", `status: {conditions: [{type: Ready, status: "True"}]}`)
	m.Eventually(func() error { return agenttest.Equal(m.Await("p", events.PhaseAvailable).Untracked, false) })
}

func TestAHealthRuleJudgesItsKind(t *testing.T) {
	m := start(t)
	m.assign(`healthRules: [{group: NS.example.com, kind: Widget, available: "object.status.phase == 'Up'", failed: "object.status.phase == 'Broken'"}]`,
		crd(anySchema), widget("{}"))
	m.Await("p", events.PhaseApplied, "health rule")
	m.patch(widgets+"w/status", "controller", "status: {phase: Broken}")
	m.Await("p", events.PhaseDegraded)
	m.patch(widgets+"w/status", "controller", "status: {phase: Up}")
	m.Await("p", events.PhaseAvailable)
}

func TestStatusIsMirroredOnRequest(t *testing.T) {
	m := start(t)
	m.place("", crd(anySchema), widget("{}"))
	m.patch(widgets+"w/status", "controller", "status: {count: 1}")
	expectEqual(t, m.Outcome("p").Statuses, "[]")
	m.Send(m.Assignment("p", events.Settings{Mirror: true}, m.manifests(crd(anySchema), widget("{}"))))
	m.patch(widgets+"w/status", "controller", "status: {count: 2}")
	m.Await("p", events.PhaseAvailable, fmt.Sprintf("%d", []byte(`{"count":2}`)))
}

func TestPropertiesFollowNodesAndPodsWithoutLists(t *testing.T) {
	m := start(t)
	m.post("/api/v1/nodes", "kubelet", `{apiVersion: v1, kind: Node, metadata: {name: NS}, status: {nodeInfo: {kubeletVersion: v1.33.1},
		capacity: {cpu: "8", memory: 16Gi, nvidia.com/gpu: "2"}, allocatable: {cpu: "7", memory: 15Gi, nvidia.com/gpu: "2"}}}`)
	defer m.delete("/api/v1/nodes/NS")
	m.post(namespacePath+"/serviceaccounts", "kube", object("v1", "ServiceAccount", "default", "secrets: []"))
	expect := func(cpu, gpu string) (facts events.Facts) {
		m.Eventually(func() error {
			for _, report := range m.Reports() {
				if report.Facts != nil {
					facts = *report.Facts
				}
			}
			return agenttest.Equal([]any{new(facts.Available["cpu"]), new(facts.Available["nvidia.com/gpu"])}, []any{cpu, gpu})
		})
		return facts
	}
	facts := expect("7", "2")
	if !facts.Healthy || facts.Kubernetes == "" || facts.NodeVersions["v1.33.1"] != 1 || facts.Properties["kubernetes-fleet.io/node-count"] != "1" {
		t.Errorf("got %+v", facts)
	}
	m.Requests("")

	for name, node := range map[string]string{"running": "NS", "unscheduled": `""`} {
		m.post(namespacePath+"/pods", "kube", object("v1", "Pod", name,
			"spec: {nodeName: "+node+`, containers: [{name: c, image: x, resources: {limits: {cpu: 1500m, nvidia.com/gpu: "1"}}}]}`))
	}
	expect("5500m", "1")
	m.patch(namespacePath+"/pods/running/status", "kubelet", "status: {phase: Succeeded}")
	expect("7", "2")
	for _, r := range m.Requests("/api/v1/pods") {
		if !r.Watch {
			t.Errorf("pods were listed again: %+v", r)
		}
	}
}
