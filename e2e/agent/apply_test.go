package agent_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/agenttest"
)

func TestOneWritePerChangedObjectAndNoRequestForTheRest(t *testing.T) {
	m := start(t)
	rest := []string{configMap("b", "k: v"), deployment("", "image: one")}
	m.assign("", append(rest, configMap("a", "k: one, dropped: x"))...)
	m.Await("p", events.PhaseApplied)
	if requests := m.Requests("/" + m.ns + "/"); len(requests) != 3 {
		t.Errorf("creating three objects took %+v", requests)
	}

	m.assign("", append(rest, configMap("a", "k: two"))...)
	m.Await("p", events.PhaseApplied)
	m.markReady()
	m.Await("p", events.PhaseAvailable)
	time.Sleep(time.Second) // An idle agent stays quiet.

	expectEqual(t, m.Requests("/"+m.ns+"/"), []agenttest.Request{{Method: http.MethodPatch, Path: m.expand(configMaps + "a")}})
	m.expect(configMaps+"a", "/data", "map[k:two]")
}

func TestAnUpdateDoesNotWaitForTheStore(t *testing.T) {
	m := start(t)
	m.place("", configMap("a", "k: one"))
	m.Intercept(refuse(func(r agenttest.Request) bool { return strings.Contains(r.Path, m.Namespace) }))

	m.assign("", configMap("a", "k: two"), configMap("new", "k: v"))

	m.await(configMaps+"a", "/data/k", "two")
	m.Await("p", events.PhaseApplyFailed, "store the agent's state")
	m.expectGone(configMaps + "new")
	m.Intercept(nil)
	m.Await("p", events.PhaseAvailable)
}

func TestPlacementsShareInventoryWrites(t *testing.T) {
	m := start(t)
	const placements = 40
	batch := &events.MemberUpdate{}
	for i := range placements {
		u := m.Assignment(events.PlacementID(fmt.Sprint("p", i)), events.Settings{}, m.manifests(configMap(fmt.Sprint("c", i), "k: v")))
		batch.Cursor, batch.Assignments, batch.Manifests = u.Cursor, append(batch.Assignments, u.Assignments...), append(batch.Manifests, u.Manifests...)
	}
	// Each write to the store takes longer than an apply, however busy the machine is.
	m.Intercept(func(r agenttest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.Contains(r.Path, m.Namespace) {
			time.Sleep(300 * time.Millisecond)
		}
		return send()
	})
	m.Send(batch)
	for _, a := range batch.Assignments {
		m.Await(a.Placement, events.PhaseAvailable)
	}
	if writes := m.Requests(m.Namespace); len(writes) > placements/3 {
		t.Errorf("%d placements took %d requests to the store", placements, len(writes))
	}
}

func TestRestartWritesNothingAndReadsNoObject(t *testing.T) {
	m := start(t)
	m.assign("", configMap("a", "k: v"), deployment("", `image: one, resources: {limits: {cpu: "0.5"}}`))
	m.Await("p", events.PhaseApplied)
	m.Requests("")

	m.Restart()
	m.Await("p", events.PhaseApplied)
	m.Sync()
	m.markReady()
	m.Await("p", events.PhaseAvailable)

	expectEqual(t, m.Requests("/"+m.ns+"/"), "[]")
}

func TestOrderGoesByGroupAndKind(t *testing.T) {
	t.Parallel()
	m := startBare(t)
	// A custom kind named like an early one must still wait for its CRD.
	definition := strings.NewReplacer("Widget", "ConfigMap", "widgets", "impostors").Replace(crd(anySchema))
	m.assign("", object("NS.example.com/v1", "ConfigMap", "x", "spec: {}"), deployment("", "image: one"), configMap("a", "k: v"), definition, namespace)
	m.Await("p", events.PhaseApplied)

	var order []string
	for _, r := range m.Requests(m.ns) {
		if r.Writes() && !strings.Contains(r.Path, "customresourcedefinitions") {
			order = append(order, r.Path[strings.LastIndex(r.Path, "/")+1:])
		}
	}
	expectEqual(t, order, []string{m.ns, "a", "web", "x"})
	for _, report := range m.Reports() {
		if slices.ContainsFunc(report.Outcomes, func(o events.PlacementOutcome) bool { return o.Outcome.Phase == events.PhaseApplyFailed }) {
			t.Errorf("a failure was reported on the way: %+v", report)
		}
	}
}

func TestObjectsWaitUntilTheirCRDIsEstablished(t *testing.T) {
	m := start(t)
	// While another CRD has the kind's list name, this one is not established.
	rival := strings.NewReplacer("kind: Widget", "kind: Rival, listKind: WidgetList", "widgets", "rivals").Replace(crd(anySchema))
	m.post(crds, "someone", rival)
	m.await(crds+"rivals.NS.example.com", "/status/acceptedNames/listKind", "WidgetList")
	m.assign("", crd(anySchema), widget("{}"))
	m.Await("p", events.PhaseApplyFailed, "WidgetList")
	expectEqual(t, m.writes(), "[]")

	m.delete(crds + "rivals.NS.example.com")
	m.Await("p", events.PhaseAvailable)
	m.uid(widgets + "w")
}

func TestOneBadObjectDoesNotStopTheOthers(t *testing.T) {
	m := start(t)
	m.assign("", configMap("bad", `"no spaces": x`), object("nowhere.example.com/v1", "Gadget", "g", "spec: {}"), deployment("", "image: one"),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: homeless}}")

	m.Await("p", events.PhaseApplyFailed, "a valid config key", "does not serve Gadget.nowhere.example.com", "needs a namespace")
	m.uid(deployments + "web")
	m.Withdraw("p")
	m.Await("p", events.PhaseRemoved)
}

func TestAnObjectIsAppliedOnceAnotherPlacementBringsItsKind(t *testing.T) {
	m := start(t)
	m.assign("", widget("{size: 1}"))
	m.Await("p", events.PhaseApplyFailed, "DecodingErred")
	m.Assign("definitions", "", m.expand(crd(anySchema)))
	if outcome := m.Await("p", events.PhaseAvailable); !outcome.Untracked {
		t.Error("an object with no status counts as tracked")
	}
	m.Eventually(func() error {
		if slices.ContainsFunc(m.Reports(), func(r events.MemberReport) bool { return len(r.APIs[m.ns+".example.com/v1"]) == 1 }) {
			return nil
		}
		return fmt.Errorf("the new API was not reported")
	})
}

func TestNoPlacementWritesToTheAgentsNamespace(t *testing.T) {
	m := start(t)
	m.Assign("p", "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+m.Namespace+", labels: {a: b}}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: pennant-identity, namespace: "+m.Namespace+"}}")
	if outcome := m.Await("p", events.PhaseApplyFailed, "the agent's own"); len(outcome.Problems) != 2 {
		t.Errorf("got %+v", outcome)
	}
	m.expectGone("/api/v1/namespaces/" + m.Namespace + "/secrets/pennant-identity")
	m.Withdraw("p")
	m.Await("p", events.PhaseRemoved)
	m.expect("/api/v1/namespaces/"+m.Namespace, "/status/phase", "Active")
}

func TestAScopeThatDoesNotFitTheKindIsRefused(t *testing.T) {
	m := start(t)
	m.assign("", object("rbac.authorization.k8s.io/v1", "ClusterRole", "NS", "rules: []"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: NS}}")
	m.Await("p", events.PhaseApplyFailed, "cluster-scoped", "needs a namespace")
	m.expectGone("/apis/rbac.authorization.k8s.io/v1/clusterroles/NS")
	m.expectGone("/api/v1/namespaces/default/configmaps/NS")
}

func TestImmutableFieldRecreatesOnlyOnRequest(t *testing.T) {
	m := start(t)
	const optIn = `j, annotations: {pennant.dev/recreate: "true"}`
	m.assign("", job("j", "", "one"))
	m.Await("p", events.PhaseApplied)
	uid := m.uid(jobs + "j")

	m.assign("", job("j", "", "two"))
	m.Await("p", events.PhaseApplyFailed, "immutable field", "pennant.dev/recreate=true")
	m.assign("", job(optIn, "", `""`))
	m.Await("p", events.PhaseApplyFailed, "would refuse a replacement")
	m.expectAlive(jobs+"j", uid)

	m.assign("", job(optIn, "", "two"))
	m.Await("p", events.PhaseApplied)
	m.expect(jobs+"j", "/spec/template/spec/containers/0/image", "two")
	m.expectNoDifference()
}

func TestAnAdoptedObjectAndACRDAreNeverRecreated(t *testing.T) {
	m := start(t)
	const optIn = `annotations: {pennant.dev/recreate: "true"}`
	m.post(jobs, "someone", job("j", "", "one"))
	definition := strings.Replace(crd(anySchema), "metadata: {", "metadata: {"+optIn+", ", 1)
	m.assign("", job("j, "+optIn, "", "one"), definition)
	m.Await("p", events.PhaseApplied)
	adopted, defined := m.uid(jobs+"j"), m.uid(widgetsCRD)

	m.assign("", job("j, "+optIn, "", "two"), strings.Replace(definition, "Namespaced", "Cluster", 1))
	m.Await("p", events.PhaseApplyFailed, "an object that it adopted", "this kind is never replaced")
	m.expectAlive(jobs+"j", adopted)
	m.expectAlive(widgetsCRD, defined)
}

func TestAFinishedJobDoesNotRunAgain(t *testing.T) {
	m := start(t)
	const ttl = "ttlSecondsAfterFinished: 0,"
	m.assign("", job("done", ttl, "one"), job("unseen", ttl, "one"), job("cut", ttl, "one"))
	m.Await("p", events.PhaseApplied)

	// One that is deleted before it has finished is made again.
	uid := m.uid(jobs + "cut")
	m.delete(jobs + "cut")
	m.AwaitDifference(events.DifferenceRepaired)
	if m.uid(jobs+"cut") == uid {
		t.Error("the Job is the same")
	}
	m.patch(jobs+"cut/status", "controller", jobComplete)
	m.patch(jobs+"done/status", "controller", jobComplete)
	m.delete(jobs + "done")
	m.settle()
	m.Stop()
	m.patch(jobs+"unseen/status", "controller", jobComplete)
	m.delete(jobs + "unseen")
	m.Restart()

	m.Await("p", events.PhaseAvailable)
	m.expectGone(jobs + "done")
	m.expectGone(jobs + "unseen")
	m.assign("", job("done", ttl, "two"))
	m.await(jobs+"done", "/spec/template/spec/containers/0/image", "two")
}

func TestServerSideApplyConflictsUnlessForced(t *testing.T) {
	m := start(t)
	m.post(configMaps, "operator", configMap("a", "k: theirs"))
	m.assign("type: ServerSideApply", configMap("a", "k: ours"))
	m.Await("p", events.PhaseApplyFailed, "operator", "force")
	m.expect(configMaps+"a", "/data/k", "theirs")

	m.place("{type: ServerSideApply, serverSideApplyConfig: {force: true}}", configMap("a", "k: ours"))
	m.expect(configMaps+"a", "/data/k", "ours")
}

func TestWhenToTakeOver(t *testing.T) {
	m := start(t)
	m.post(configMaps, "someone", configMap("a", "k: theirs"))
	m.assign("whenToTakeOver: Never", configMap("a", "k: ours"), configMap("new", "k: v"))
	m.Await("p", events.PhaseApplyFailed, "NotTakenOver")
	m.uid(configMaps + "new")

	m.assign("whenToTakeOver: IfNoDiff", configMap("a", "k: ours"))
	outcome := m.Await("p", events.PhaseApplyFailed, "FailedToTakeOver")
	expectEqual(t, outcome.Diffs[0].Fields, []events.FieldDiff{{Path: "/data/k", Hub: "ours", Member: "theirs"}})
	if slices.Contains(m.writes(), m.expand(configMaps+"a")) {
		t.Error("the object was written")
	}

	m.patch(configMaps+"a", "someone", "data: {k: ours}")
	m.Await("p", events.PhaseAvailable)
}

func TestCoOwnership(t *testing.T) {
	m := start(t)
	const owned = "a, ownerReferences: [{apiVersion: v1, kind: Pod, name: keeper, uid: abc}]"
	m.post(configMaps, "someone", configMap(owned, "k: theirs"))
	m.assign("", configMap("a", "k: ours"))
	m.Await("p", events.PhaseApplyFailed, "owned by Pod keeper")

	m.place("allowCoOwnership: true", configMap("a", "k: ours"), configMap("b", "k: ours"))
	m.expect(configMaps+"a", "/data/k", "ours")

	uid := m.uid(configMaps + "b")
	m.patch(configMaps+"b", "someone", "metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: keeper, uid: abc}]}")
	m.settle()
	m.Withdraw("p")
	m.Await("p", events.PhaseRemoved)
	m.expectAlive(configMaps+"b", uid)
}

func TestReportDiffWritesAndAdoptsNothing(t *testing.T) {
	m := start(t)
	m.post(configMaps, "someone", configMap("a", "k: theirs, extra: x"))
	m.post(deployments, "someone", deployment("", `image: one, resources: {limits: {cpu: 500m}}`))
	documents := []string{configMap("a", "k: ours"), configMap("absent", "k: v"), deployment("", `image: one, resources: {limits: {cpu: "0.5"}}`)}
	m.assign("type: ReportDiff", documents...)
	diffs := m.Await("p", events.PhaseDiffReported).Diffs
	if len(diffs) != 2 || diffs[0].Fields[0].Path != "/data/k" || diffs[1].Fields[0].Hub != "(the whole object)" || diffs[1].Generation != nil {
		t.Errorf("got %+v", diffs)
	}

	m.assign("{type: ReportDiff, comparisonOption: FullComparison}", documents...)
	expectEqual(t, len(m.Await("p", events.PhaseDiffReported, "/data/extra").Diffs), 2)

	m.post(configMaps, "someone", configMap("absent", "k: v"))
	m.patch(configMaps+"a", "someone", "data: {k: ours, extra: null}")
	m.Eventually(func() error { return agenttest.Equal(m.Outcome("p").Diffs, "[]") })
	m.Withdraw("p")
	m.Await("p", events.PhaseRemoved)
	expectEqual(t, m.writes(), "[]")
}

func TestTurningToReportDiffPrunesNothing(t *testing.T) {
	m := start(t)
	m.place("", configMap("a", "k: v"), configMap("b", "k: v"))
	m.writes()
	m.assign("type: ReportDiff", configMap("a", "k: other"))
	m.Await("p", events.PhaseDiffReported, "/data/k")
	m.Withdraw("p")
	m.Await("p", events.PhaseRemoved)
	expectEqual(t, m.writes(), "[]")
}

// refuse fails the requests that match, as a lost connection does.
func refuse(matches func(agenttest.Request) bool) agenttest.Interceptor {
	return func(r agenttest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if matches(r) {
			return nil, fmt.Errorf("no route to the server")
		}
		return send()
	}
}
