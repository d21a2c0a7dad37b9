package agent_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/agenttest"
)

func helmHook(name, when, more string) string {
	return fmt.Sprintf("%s, annotations: {helm.sh/hook: %q, %s}", name, when, more)
}

func inWave(name string, wave int) string {
	return fmt.Sprintf(`%s, annotations: {argocd.argoproj.io/sync-wave: "%d"}`, name, wave)
}

// running waits until the placement says that it runs a hook's Job.
func (m *member) running(phase events.Phase, name, as string) events.Outcome {
	m.t.Helper()
	return m.Await("p", phase, m.expand("Job.batch/NS/"+name+": the "+as+" hook is running"))
}

// finish gives a running hook's Job the status that its controller would.
func (m *member) finish(phase events.Phase, name, as, status string) {
	m.t.Helper()
	m.running(phase, name, as)
	m.patch(jobs+name+"/status", "kube-controller-manager", status)
}

// jobsCreated counts those since the last look at the agent's requests.
func (m *member) jobsCreated() (n int) {
	for _, r := range m.Requests("/" + m.ns + "/jobs") {
		if r.Method == http.MethodPost {
			n++
		}
	}
	return n
}

func TestHooksRunInOrderAtInstallUpgradeRollbackAndRemoval(t *testing.T) {
	m := start(t)
	const spent = "helm.sh/hook-delete-policy: hook-succeeded"
	hooks := []string{
		job(helmHook("second", "pre-install, pre-upgrade", `helm.sh/hook-weight: "10"`), "", "one"),
		job(helmHook("first", "pre-install", `helm.sh/hook-weight: "-5", `+spent), "", "one"),
		object("v1", "ServiceAccount", helmHook("account", "pre-install", `helm.sh/hook-weight: "-5", `+spent), ""),
		job(helmHook("after", "post-install", ""), "ttlSecondsAfterFinished: 7,", "one"),
		job(helmHook("back", "pre-rollback", ""), "", "one"),
		job(helmHook("leaving", "pre-delete", ""), "", "one"),
		job(helmHook("left", "post-delete", ""), "", "one"),
		job(helmHook("test", "test", ""), "", "one"),
	}
	release := func(revision int, value string) {
		u := m.Assignment("p", events.Settings{}, m.manifests(append(hooks, configMap("app", "k: "+value))...))
		u.Assignments[0].Revision = revision
		m.Send(u)
	}
	release(1, "one")
	expectEqual(t, m.running(events.PhaseApplied, "first", "pre-install").Held, true)
	m.uid(namespacePath + "/serviceaccounts/account")
	m.expectGone(jobs + "second")
	m.finish(events.PhaseApplied, "first", "pre-install", jobComplete)
	m.running(events.PhaseApplied, "second", "pre-install")
	m.expectGone(configMaps + "app")
	m.finish(events.PhaseApplied, "second", "pre-install", jobComplete)
	expectEqual(t, m.running(events.PhaseApplied, "after", "post-install").Held, false)
	m.expect(configMaps+"app", "/data/k", "one")
	m.expect(jobs+"after", "/spec/ttlSecondsAfterFinished", none)
	m.finish(events.PhaseApplied, "after", "post-install", jobComplete)
	m.Await("p", events.PhaseAvailable)
	m.expect(jobs+"after", "/spec/ttlSecondsAfterFinished", "7")
	m.expectGone(jobs + "first")
	m.expectGone(namespacePath + "/serviceaccounts/account")
	expectEqual(t, m.jobsCreated(), 3)

	release(2, "two")
	m.running(events.PhaseApplied, "second", "pre-upgrade")
	m.expect(configMaps+"app", "/data/k", "one")
	m.finish(events.PhaseApplied, "second", "pre-upgrade", jobComplete)
	m.Await("p", events.PhaseAvailable)
	release(1, "one")
	m.finish(events.PhaseApplied, "back", "pre-rollback", jobComplete)
	m.Await("p", events.PhaseAvailable)
	expectEqual(t, m.jobsCreated(), 2)

	m.Withdraw("p")
	m.running(events.PhaseRemoving, "leaving", "pre-delete")
	m.Restart()
	m.finish(events.PhaseRemoving, "leaving", "pre-delete", jobFailed)
	m.Await("p", events.PhaseRemoving, "delete it on the member to go on")
	m.uid(configMaps + "app")
	m.delete(jobs + "leaving")
	m.running(events.PhaseRemoving, "left", "post-delete")
	m.expectGone(configMaps + "app")
	m.finish(events.PhaseRemoving, "left", "post-delete", jobComplete)
	m.Await("p", events.PhaseRemoved)
	m.expect(strings.TrimSuffix(jobs, "/"), "/items", "[]")
	expectEqual(t, m.jobsCreated(), 2)
}

func TestAHookRunsOnceWhereverTheAgentCrashes(t *testing.T) {
	for writes := 1; writes <= 9; writes++ {
		t.Run(fmt.Sprint(writes), func(t *testing.T) {
			m := start(t)
			m.place("")
			crashed := m.CrashAfter(writes)
			m.assign("", job(helmHook("migrate", "pre-install", "helm.sh/hook-delete-policy: hook-succeeded"), "", "one"), configMap("app", "k: v"))
			runs, restarted := map[string]bool{}, false
			m.Eventually(func() error {
				if job := m.get(jobs + "migrate"); job.GetUID() != "" && !runs[string(job.GetUID())] {
					runs[string(job.GetUID())] = true
					m.patch(jobs+"migrate/status", "kube-controller-manager", jobComplete)
				}
				if crashed() && !restarted {
					restarted = true
					m.Stop()
					m.Intercept(nil)
					m.Restart()
					m.Sync()
				}
				return agenttest.Equal(m.Outcome("p").Phase, events.PhaseAvailable)
			})
			expectEqual(t, len(runs), 1)
			m.expectGone(jobs + "migrate")
			m.expect(configMaps+"app", "/data/k", "v")
		})
	}
}

func TestAFailedHookKeepsWhatRunsUntilARevisionMendsIt(t *testing.T) {
	m := start(t)
	m.place("", configMap("app", "k: one"), configMap("old", "k: v"), configMap("same", "k: v"))
	revision := func(image string) []string {
		return []string{
			job(helmHook("migrate", "pre-upgrade", ""), "", image), job("alarm, annotations: {argocd.argoproj.io/hook: SyncFail}", "", image),
			configMap("app", "k: two"), configMap("same", "k: v"),
		}
	}
	m.assign("", revision("bad")...)
	m.finish(events.PhaseApplied, "migrate", "pre-upgrade", jobFailed)
	m.finish(events.PhaseApplied, "alarm", "SyncFail", jobComplete)
	m.Await("p", events.PhaseApplyFailed, "the pre-upgrade hook failed")
	m.Restart()
	m.Sync()
	m.Await("p", events.PhaseApplyFailed, "the pre-upgrade hook failed")
	expectEqual(t, m.jobsCreated(), 2)
	m.patch(configMaps+"same", "kubectl-edit", "data: {k: edited}")
	m.await(configMaps+"same", "/data/k", "v")
	m.expect(configMaps+"app", "/data/k", "one")
	m.uid(configMaps + "old")

	m.assign("", revision("good")...)
	m.finish(events.PhaseApplied, "migrate", "pre-upgrade", jobComplete)
	m.Await("p", events.PhaseAvailable)
	m.expect(configMaps+"app", "/data/k", "two")
	m.await(configMaps+"old", "/metadata/uid", none)
}

func TestAHookDestroysNothingThatIsNotItsOwn(t *testing.T) {
	m := start(t)
	m.post(configMaps, "someone", configMap("theirs", "k: v"))
	m.assign("", configMap(helmHook("theirs", "pre-install", ""), "k: hook"))
	m.Await("p", events.PhaseApplyFailed, "is not a hook")
	m.expect(configMaps+"theirs", "/data/k", "v")

	const claims = namespacePath + "/persistentvolumeclaims/"
	claim := object("v1", "PersistentVolumeClaim", helmHook("data", "pre-install,pre-upgrade", ""), "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
	uninstall := job(helmHook("uninstall", "pre-delete", ""), "", "one")
	m.place("", claim, uninstall, configMap("theirs", "k: one"))
	uid := m.uid(claims + "data")
	m.place("", claim, uninstall, configMap("theirs", "k: two"))
	// What was adopted stays, so nothing is uninstalled.
	m.Withdraw("p")
	m.Await("p", events.PhaseRemoved)
	m.expectAlive(claims+"data", uid)
	expectEqual(t, m.jobsCreated(), 0)
}

func TestAPlacementThatOnlyComparesRunsNoHook(t *testing.T) {
	m := start(t)
	m.assign("type: ReportDiff", job(helmHook("migrate", "pre-install,pre-delete", ""), "", "one"))
	expectEqual(t, m.Await("p", events.PhaseDiffReported).Diffs, "[]")
	m.Withdraw("p")
	m.Await("p", events.PhaseRemoved)
	expectEqual(t, m.jobsCreated(), 0)
}

func TestSyncWavesWaitForHealthAndAreRemovedInReverse(t *testing.T) {
	m := start(t)
	m.assign("", configMap(inWave("early", -1), "k: v"), deployment("", "image: one"), configMap(inWave("late", 2)+", finalizers: [example.com/hold]", "k: v"),
		job(`between, annotations: {argocd.argoproj.io/hook: Sync, argocd.argoproj.io/sync-wave: "1"}`, "", "one"),
		job("smoke, annotations: {argocd.argoproj.io/hook: PostSync, helm.sh/hook: pre-install}", "", "one"))
	m.Await("p", events.PhaseApplied, "Deployment.apps")
	m.uid(configMaps + "early")
	expectEqual(t, m.jobsCreated(), 0)
	m.markReady()
	m.running(events.PhaseApplied, "between", "Sync")
	m.expectGone(configMaps + "late")
	m.finish(events.PhaseApplied, "between", "Sync", jobComplete)
	m.finish(events.PhaseApplied, "smoke", "PostSync", jobComplete)
	m.Await("p", events.PhaseAvailable)

	// A restart must not make the placement look unavailable for a moment.
	before := len(m.Reports())
	m.Restart()
	m.Await("p", events.PhaseAvailable)
	for _, report := range m.Reports()[before:] {
		for _, o := range report.Outcomes {
			expectEqual(t, o.Outcome.Phase, events.PhaseAvailable)
		}
	}

	m.Withdraw("p")
	m.Await("p", events.PhaseRemoving, "example.com/hold")
	m.uid(deployments + "web")
	m.patch(configMaps+"late", "someone", "metadata: {finalizers: null}")
	m.Await("p", events.PhaseRemoved)
	m.expectGone(configMaps + "early")
}
