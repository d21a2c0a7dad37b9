package agent_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/agenttest"
)

func TestOnlyWhatTheAgentCreatedIsDeleted(t *testing.T) {
	m := start(t)
	m.post(configMaps, "someone", configMap("adopted", "k: theirs, extra: x"))
	m.place("", configMap("adopted", "k: v"), configMap("created", "k: v"), configMap("replaced", "k: v"))
	adopted := m.uid(configMaps + "adopted")
	// A copy has every label and annotation of the original, as after a restore from a backup.
	m.Stop()
	copied := m.get(configMaps + "replaced")
	copied.SetResourceVersion("")
	m.delete(configMaps + "replaced")
	m.post(configMaps, "velero", string(rig.Must(copied.MarshalJSON())(t)))
	replaced := m.uid(configMaps + "replaced")
	m.post(configMaps, "someone", configMap(`stranger, labels: {pennant.dev/managed: "true"}`, "k: v"))
	m.Restart()

	m.Withdraw("p")
	m.Await("p", events.PhaseRemoved)

	m.expectGone(configMaps + "created")
	m.expectAlive(configMaps+"replaced", replaced)
	m.expectAlive(configMaps+"adopted", adopted)
	m.expect(configMaps+"adopted", "/data", "map[extra:x k:v]")
	m.uid(configMaps + "stranger")
	if metadata := m.field(configMaps+"adopted", "/metadata"); strings.Contains(metadata, "pennant") {
		t.Errorf("the released object is still marked: %s", metadata)
	}
}

func TestWhatKeepsANamespace(t *testing.T) {
	for keeper, fill := range map[string]func(*member){
		"": func(m *member) {
			m.post(namespacePath+"/serviceaccounts", "kube", object("v1", "ServiceAccount", "default", "secrets: []"))
			m.post(configMaps, "kube", configMap("kube-root-ca.crt", "ca: x"))
			m.post(namespacePath+"/endpoints", "kube", object("v1", "Endpoints", "web", "subsets: []"))
			m.post(namespacePath+"/events", "kube", object("v1", "Event", "e", "involvedObject: {namespace: NS}"))
			m.post(configMaps, "kube", configMap("child"+m.ownedBy(configMaps+"placed"), "k: v"))
			m.post(secrets, "kube", object("v1", "Secret", "grandchild"+m.ownedBy(configMaps+"child"), "data: {}"))
			owner := secrets + "grandchild"
			for i := range 5 {
				heir := fmt.Sprint("heir-", i)
				m.post(configMaps, "kube", configMap(heir+m.ownedBy(owner), "k: v"))
				owner = configMaps + heir
			}
		},
		"Secret/NS/theirs": func(m *member) { m.post(secrets, "someone", object("v1", "Secret", "theirs", "data: {}")) },
		"PersistentVolumeClaim/NS/data": func(m *member) {
			m.post(claims, "kube", claim("data"))
		},
		"ConfigMap/NS/outsiders": func(m *member) {
			m.post(configMaps, "someone", configMap("outsiders"+m.ownedBy("/api/v1/namespaces/default"), "k: v"))
		},
		"ConfigMap/NS/other of placement q": func(m *member) {
			m.Assign("q", "", m.expand(configMap("other", "k: v")))
			m.Await("q", events.PhaseAvailable)
		},
	} {
		t.Run(keeper, func(t *testing.T) {
			t.Parallel()
			m := startBare(t)
			m.place("", namespace, configMap("placed", "k: v"))
			fill(m)
			m.Withdraw("p")
			if keeper == "" {
				m.await(namespacePath, "/status/phase", "Terminating")
				return
			}
			m.Await("p", events.PhaseRemoving, events.ReasonHoldsOtherObjects, m.expand(keeper))
			m.expect(namespacePath, "/status/phase", "Active")
			m.expectGone(configMaps + "placed")
		})
	}
}

func TestACRDStaysWhileItHasOthersObjects(t *testing.T) {
	m := start(t)
	m.place("", crd(anySchema), widget("{}"))
	m.post(widgets, "someone", object("NS.example.com/v1", "Widget", "theirs", "spec: {}"))
	uid := m.uid(widgetsCRD)

	m.Withdraw("p")
	m.Await("p", events.PhaseRemoving, events.ReasonHoldsOtherObjects, "/theirs")
	m.expectAlive(widgetsCRD, uid)
	m.expectGone(widgets + "w")

	m.delete(widgets + "theirs")
	m.Await("p", events.PhaseRemoved)
	m.expectGone(widgetsCRD)
}

func TestAbandonLeavesObjectsForGood(t *testing.T) {
	m := start(t)
	m.place("", configMap("own", "k: v"), configMap("shared", "k: v"))
	m.Assign("q", "", m.expand(configMap("shared", "k: v")))
	own, shared := m.uid(configMaps+"own"), m.uid(configMaps+"shared")
	m.SetDown(true)

	m.Send(m.Withdrawal("p", true))
	m.Await("p", events.PhaseRemoved)
	m.Withdraw("q")
	m.Await("q", events.PhaseRemoved)

	m.expectAlive(configMaps+"own", own)
	m.expectAlive(configMaps+"shared", shared)
	m.expect(configMaps+"own", "/metadata/labels", none)
}

func TestAnObjectThatMovesKeepsItsUID(t *testing.T) {
	m := start(t)
	moving := configMap("a", "k: v")
	m.place("", moving)
	uid := m.uid(configMaps + "a")

	// Both edits are one batch, and the placement that lets go is released first.
	m.SetUpcoming(m.manifests(moving)[0].Key, true)
	m.assign("")
	m.Await("p", events.PhaseAvailable, events.ReasonAwaitingHandover)
	m.Assign("q", "", m.expand(configMap("a", "k: moved")))
	m.SetUpcoming(m.manifests(moving)[0].Key, false)
	m.Await("q", events.PhaseAvailable)
	m.Eventually(func() error { return agenttest.Equal(m.Outcome("p").Problems, "[]") })
	m.expect(configMaps+"a", "/data/k", "moved")

	// The new placement selects it first.
	m.assign("", moving)
	m.Await("p", events.PhaseApplyFailed, "placement q placed it first")
	m.expect(configMaps+"a", "/data/k", "moved")
	m.Withdraw("q")
	m.Await("p", events.PhaseAvailable)
	m.expect(configMaps+"a", "/data/k", "v")
	m.expectAlive(configMaps+"a", uid)

	m.Withdraw("p")
	m.Await("p", events.PhaseRemoved)
	m.expectGone(configMaps + "a")
}

func TestASharedObjectGoesWithTheLastPlacement(t *testing.T) {
	t.Parallel()
	m := startBare(t)
	m.place("", namespace, configMap("a", "k: v"))
	m.Assign("q", "", m.expand(namespace), m.expand(configMap("b", "k: v")))
	m.Await("q", events.PhaseAvailable)

	m.Withdraw("p")
	m.Await("p", events.PhaseRemoved)
	m.expect(namespacePath, "/status/phase", "Active")

	m.Withdraw("q")
	m.await(namespacePath, "/status/phase", "Terminating")
}

func TestDoubtDeletesNothingYetADeleteArrives(t *testing.T) {
	m := start(t)
	m.post(crds, "someone", crd(anySchema))
	m.place("", configMap("a", "k: v"), widget("{}"))
	m.Assign("q", "", m.expand(configMap("doomed", "k: v")))
	m.Await("q", events.PhaseAvailable)
	a, w := m.uid(configMaps+"a"), m.uid(widgets+"w")
	m.Requests("")

	foreign := events.Cursor{Log: "another", Position: events.Position{Seq: 1}}
	m.Send(&events.MemberUpdate{Snapshot: true, Cursor: foreign})
	whole := m.Snapshot().Assignments[0]
	partial, unknown := whole, whole
	partial.Objects = nil
	unknown.Objects = []events.ManifestRef{{Key: "ConfigMap/x/y", Digest: "absent"}}
	unknown.Digest = events.SumRefs(unknown.Objects)
	for _, broken := range []events.Assignment{partial, unknown} {
		u := &events.MemberUpdate{Cursor: foreign, Assignments: []events.Assignment{broken}, Withdrawals: []events.Withdrawal{{Placement: "q"}}}
		if err := m.Agent.Receive(t.Context(), u); err == nil {
			t.Errorf("the agent took %+v", broken)
		}
	}
	m.Stop()
	m.Intercept(refuse(func(r agenttest.Request) bool { return r.Path == "/apis" }))
	m.Restart()
	m.Eventually(func() error { return agenttest.Equal(len(m.Requests("/apis")) > 0, true) })
	m.Intercept(nil)
	m.Await("p", events.PhaseAvailable)
	m.uid(configMaps + "doomed")

	m.Stop()
	m.Withdrawal("q", false)
	m.Restart()
	m.Sync()
	m.Await("q", events.PhaseRemoved)
	m.expectGone(configMaps + "doomed")
	m.expectAlive(configMaps+"a", a)
	m.expectAlive(widgets+"w", w)
}

func TestANewHubDeletesOnlyWhatItHasListed(t *testing.T) {
	m := start(t)
	first, late, never, byHand := configMap("first", "k: v"), configMap("late", "k: v"), configMap("never", "k: v"), configMap("by-hand", "k: v")
	m.place("", first, late, never, byHand)
	lateUID, neverUID := m.uid(configMaps+"late"), m.uid(configMaps+"never")

	m.Replace()
	m.Assign("p", "", m.expand(first))
	m.Await("p", events.PhaseAvailable, "former hub", "late", "never", "by-hand")
	m.Restart()
	m.Sync()
	m.Await("p", events.PhaseAvailable, "former hub")
	m.expectAlive(configMaps+"late", lateUID)

	m.delete(configMaps + "by-hand")
	m.Assign("p", "", m.expand(first), m.expand(late))
	m.Eventually(func() error { return agenttest.Equal(len(m.Outcome("p").Problems), 1) })
	m.expectAlive(configMaps+"late", lateUID)

	m.Withdraw("p")
	m.Await("p", events.PhaseRemoved)
	m.expectGone(configMaps + "first")
	m.expectGone(configMaps + "late")
	m.expectAlive(configMaps+"never", neverUID)
}

func TestANamespaceStaysWhileItsContentsAreUnknown(t *testing.T) {
	t.Parallel()
	m := startBare(t)
	m.place("", namespace)
	m.Intercept(refuse(func(r agenttest.Request) bool { return r.Path == "/apis" }))
	m.Withdraw("p")
	m.Await("p", events.PhaseRemoving, "cannot be listed")
	m.expect(namespacePath, "/status/phase", "Active")
	m.Intercept(nil)
	m.await(namespacePath, "/status/phase", "Terminating")
}

// It runs alone, as the API that is down keeps every test's namespace.
func TestANamespaceStaysWhileAnAggregatedAPIIsDown(t *testing.T) {
	const apiServices = "/apis/apiregistration.k8s.io/v1/apiservices/"
	m := startBare(t)
	m.place("", namespace)
	m.post(apiServices, "someone", `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.NS.example.com}, spec: {
		group: NS.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: absent}}}`)
	discoveryFails := func(want bool) {
		m.Eventually(func() error {
			_, _, err := cluster.Client.Discovery().ServerGroupsAndResources()
			return agenttest.Equal(err != nil, want)
		})
	}
	discoveryFails(true)

	m.Withdraw("p")
	m.Await("p", events.PhaseRemoving, "cannot be listed")
	m.expect(namespacePath, "/status/phase", "Active")

	m.delete(apiServices + "v1.NS.example.com")
	discoveryFails(false)
	m.await(namespacePath, "/status/phase", "Terminating")
}

func TestAnObjectStaysTrackedWhileItsKindIsNotServed(t *testing.T) {
	m := start(t)
	m.post(crds, "someone", crd(anySchema))
	m.place("", widget("{}"))
	serve := func(served bool) {
		patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/versions/0/served", "value": %v}]`, served)
		rig.Check(t, api().Patch(types.JSONPatchType).AbsPath(m.expand(widgetsCRD)).Body(patch).Do(t.Context()).Error())
		m.Eventually(func() error {
			groups, err := cluster.Client.Discovery().ServerGroups()
			return errors.Join(err, agenttest.Equal(strings.Contains(fmt.Sprint(groups), m.ns+".example.com/v1"), served))
		})
	}
	m.Stop()
	serve(false)
	m.Restart()

	m.Withdraw("p")
	m.Await("p", events.PhaseRemoving, "does not serve")

	serve(true)
	m.Await("p", events.PhaseRemoved)
	m.expectGone(widgets + "w")
}

func TestNothingIsPrunedUntilTheHubAnswers(t *testing.T) {
	m := start(t)
	m.place("", configMap("a", "k: v"))
	m.SetDown(true)
	m.Withdraw("p")
	m.Await("p", events.PhaseRemoving, "the hub has not said")
	m.uid(configMaps + "a")
	m.SetDown(false)
	m.Await("p", events.PhaseRemoved)
}

func TestAFinalizerIsNamedAndTheObjectStaysTracked(t *testing.T) {
	m := start(t)
	m.place("", configMap("a", "k: v"))
	m.patch(configMaps+"a", "operator", "metadata: {finalizers: [example.com/backup]}")
	m.Withdraw("p")
	m.Await("p", events.PhaseRemoving, events.ReasonHeldByFinalizer, "example.com/backup")
	m.Restart()
	m.Await("p", events.PhaseRemoving, "example.com/backup")
	m.patch(configMaps+"a", "operator", "metadata: {finalizers: null}")
	m.Await("p", events.PhaseRemoved)
}

// TestACrashAfterAnyWriteLeavesNoOrphan lets n writes through, for each n, and loses the answer to the last.
func TestACrashAfterAnyWriteLeavesNoOrphan(t *testing.T) {
	for n := 1; n <= 12; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			m := start(t)
			m.post(configMaps, "someone", configMap("adopted", "k: v"))
			crashed := m.CrashAfter(n)
			for _, documents := range [][]string{
				{configMap("a", "k: one"), configMap("b", "k: one"), configMap("adopted", "k: v")},
				{configMap("a", "k: two"), configMap("c", "k: one")},
			} {
				m.assign("", documents...)
				m.Eventually(func() error { return agenttest.Equal(crashed() || m.Outcome("p").Phase == events.PhaseAvailable, true) })
			}
			m.Stop()
			m.Intercept(nil)
			m.Withdrawal("p", false)
			m.Restart()
			m.Sync()

			m.Await("p", events.PhaseRemoved)
			m.expect(configMaps, "/items/0/metadata/name", "adopted")
			m.expect(configMaps, "/items/0/metadata/labels", none)
			m.expect(configMaps, "/items/1", none)
		})
	}
}

func TestACrashDoesNotUndoAnUpdate(t *testing.T) {
	m := start(t)
	m.place("", configMap("a", "k: one"))
	m.Intercept(refuse(func(r agenttest.Request) bool { return r.Method == http.MethodPost }))
	m.assign("", configMap("a", "k: two"))
	m.await(configMaps+"a", "/data/k", "two")
	m.Stop()
	m.Intercept(nil)
	m.writes()

	m.Restart()
	m.Eventually(func() error { return agenttest.Equal(strings.Contains(fmt.Sprint(m.Reports()), "AwaitingHub"), true) })
	expectEqual(t, m.writes(), "[]")
	m.Sync()
	m.Await("p", events.PhaseAvailable)
	m.expect(configMaps+"a", "/data/k", "two")
}

func TestRepairGoesOnWithoutTheHub(t *testing.T) {
	m := start(t)
	m.place("", configMap("a", "k: v"), object("v1", "Secret", "s", "stringData: {k: v}"))
	m.SetDown(true)
	m.Stop()
	m.patch(configMaps+"a", "someone", "data: {k: changed}")
	m.delete(secrets + "s")

	m.Restart()

	m.await(configMaps+"a", "/data/k", "v")
	m.await(secrets+"s", "/data/k", "dg==")
}

func TestLostStateDeletesNothing(t *testing.T) {
	m := start(t)
	m.place("", configMap("a", "k: v"))
	uid := m.uid(configMaps + "a")
	m.Stop()
	m.delete("/api/v1/namespaces/" + m.Namespace + "/secrets/pennant-state-00000001")
	m.Restart()
	m.Sync()
	m.Await("p", events.PhaseAvailable)
	m.Withdraw("p")
	m.Await("p", events.PhaseRemoved)
	m.expectAlive(configMaps+"a", uid)
}
