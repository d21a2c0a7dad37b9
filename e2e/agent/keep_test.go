package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/agenttest"
)

const (
	claims       = namespacePath + "/persistentvolumeclaims/"
	statefulSets = "/apis/apps/v1/namespaces/NS/statefulsets/"
	claimBody    = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	optedOut     = `, annotations: {pennant.dev/keep: "false"}`
	marked       = `, annotations: {pennant.dev/keep: "true"}`
)

func claim(name string) string { return object("v1", "PersistentVolumeClaim", name, claimBody) }

func statefulSet(name, whenDeleted string) string {
	return object("apps/v1", "StatefulSet", name, `spec: {selector: {matchLabels: {app: db}},
		persistentVolumeClaimRetentionPolicy: {whenDeleted: `+whenDeleted+`}, volumeClaimTemplates: [{metadata: {name: data}, `+claimBody+`}],
		template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}}`)
}

// ownedBy returns the metadata that makes the object at path the controller of another.
func (m *member) ownedBy(path string) string {
	owner := m.get(path)
	return fmt.Sprintf(", ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s, controller: true}]",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

// applied releases documents as the placement p, and waits until the member has them, healthy or not.
func (m *member) applied(documents ...string) {
	m.t.Helper()
	m.appliedWith("", documents...)
}

func (m *member) appliedWith(strategy string, documents ...string) {
	m.t.Helper()
	m.assign(strategy, documents...)
	m.Eventually(func() error {
		outcome := m.Outcome("p")
		if outcome.Phase != events.PhaseApplied && outcome.Phase != events.PhaseAvailable {
			return fmt.Errorf("not applied: %+v", outcome)
		}
		return nil
	})
}

// awaitKept waits until the placement p lists just these objects as kept.
func (m *member) awaitKept(keys ...string) {
	m.t.Helper()
	m.Eventually(func() error {
		var kept []events.Key
		outcome := m.Outcome("p")
		for _, problem := range outcome.Problems {
			if problem.Kept() {
				kept = append(kept, problem.Key)
			}
		}
		if err := agenttest.Equal(kept, m.expandAll(keys)); err != nil || outcome.Phase == "" {
			return fmt.Errorf("want %v kept, got %+v", keys, outcome)
		}
		return nil
	})
}

func (m *member) dispose(disposal events.Disposal, keys ...string) {
	m.t.Helper()
	var parsed []events.Key
	for _, key := range m.expandAll(keys) {
		parsed = append(parsed, events.Key(key))
	}
	m.Send(m.DisposalOrder("p", disposal, parsed...))
}

// awaitDeletion waits until an object is gone or only waits for its finalizers, which no controller removes here.
func (m *member) awaitDeletion(path string) {
	m.t.Helper()
	m.Eventually(func() error {
		if live := m.get(path); live.GetUID() != "" && live.GetDeletionTimestamp() == nil {
			return fmt.Errorf("%s is not deleted; the outcome is %+v", path, m.Outcome("p"))
		}
		return nil
	})
}

func TestAClaimOutlivesItsPlacementAndComesBack(t *testing.T) {
	t.Parallel()
	m := startBare(t)
	const claimKey, namespaceKey = "PersistentVolumeClaim/NS/data", "Namespace/NS"
	all := []string{namespace, claim("data"), configMap("a", "k: v")}
	m.applied(all...)
	uid := m.uid(claims + "data")

	m.assign("", namespace, configMap("a", "k: v"))
	m.Await("p", events.PhaseAvailable, "it holds data")
	m.Restart()
	m.awaitKept(claimKey)
	m.assign("whenToTakeOver: Never", all...)
	m.awaitKept()
	m.expectAlive(claims+"data", uid)

	m.Withdraw("p")
	m.awaitKept(namespaceKey, claimKey)
	m.expectGone(configMaps + "a")
	m.expectAlive(claims+"data", uid)

	m.dispose(events.DisposalDelete, namespaceKey, claimKey)
	m.awaitDeletion(claims + "data")
	m.patch(claims+"data", "kube", "metadata: {finalizers: null}")
	m.awaitDeletion(namespacePath)
}

func TestWhatWouldTakeDataWithItStays(t *testing.T) {
	const volume = "/api/v1/persistentvolumes/"
	pod := object("v1", "Pod", "web-1OWNER", "spec: {containers: [{name: c, image: c}]}")
	for name, test := range map[string]struct {
		placed, path string
		// fill does what the member's controllers would. owner makes the placed object an owner.
		fill  func(m *member, owner string)
		stays bool
	}{
		"an operator's database": {widget("{}"), widgets + "w", func(m *member, owner string) {
			m.post(configMaps, "operator", configMap("shard"+owner, "k: v"))
			m.post(secrets, "operator", object("v1", "Secret", "replica"+m.ownedBy(configMaps+"shard"), "data: {}"))
			m.post(claims, "operator", claim("data"+m.ownedBy(secrets+"replica")))
		}, true},
		"a database whose operator deletes claims itself": {widget("{}"), widgets + "w", func(m *member, owner string) {
			m.post(statefulSets, "operator", statefulSet("db"+owner, "Retain"))
			m.post(claims, "kube", claim("data-db-0"))
		}, true},
		"a set that deletes its claims": {statefulSet("db", "Delete"), statefulSets + "db", func(m *member, _ string) {
			m.post(claims, "kube", claim("data-db-0"))
		}, true},
		"a set that retains its claims": {statefulSet("db", "Retain"), statefulSets + "db", func(m *member, _ string) {
			m.post(claims, "kube", claim("data-db-0"))
		}, false},
		"the owner of a namespace with a claim": {
			"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}}", "/apis/rbac.authorization.k8s.io/v1/clusterroles/NS",
			func(m *member, owner string) {
				m.patch(namespacePath, "operator", "metadata: {name: NS"+owner+"}")
				m.post(claims, "someone", claim("data"))
			}, true},
		"a volume": {`{apiVersion: v1, kind: PersistentVolume, metadata: {name: NS},
			spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /data}}}`, volume + "NS", func(*member, string) {}, true},
		"a workload with scratch space": {deployment("", "image: one"), deployments + "web", func(m *member, owner string) {
			m.post(namespacePath+"/serviceaccounts", "kube", object("v1", "ServiceAccount", "default", "secrets: []"))
			m.post(namespacePath+"/pods", "kube", strings.Replace(pod, "OWNER", owner, 1))
			m.post(claims, "kube", claim("web-1-scratch"+m.ownedBy(namespacePath+"/pods/web-1")))
		}, false},
		"a claim that opts out": {claim("data" + optedOut), claims + "data", func(*member, string) {}, false},
		"an owner that opts out": {configMap("db"+optedOut, "k: v"), configMaps + "db", func(m *member, owner string) {
			m.post(claims, "operator", claim("data"+owner))
		}, false},
		"the owner of a claim that opts out": {configMap("db", "k: v"), configMaps + "db", func(m *member, owner string) {
			m.post(claims, "operator", claim("data"+optedOut+owner))
		}, false},
		"an owner that opts out of a marked claim": {configMap("db"+optedOut, "k: v"), configMaps + "db", func(m *member, owner string) {
			m.post(claims, "operator", claim("data"+marked+owner))
		}, true},
		"an object that Helm is to keep": {configMap("a, annotations: {helm.sh/resource-policy: keep}", "k: v"), configMaps + "a", func(*member, string) {}, true},
		"an object marked on the member": {configMap("a", "k: v"), configMaps + "a", func(m *member, _ string) {
			m.patch(configMaps+"a", "kubectl-annotate", "metadata: {name: a"+marked+"}")
			m.settle()
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			m := start(t)
			m.post(crds, "someone", crd(anySchema))
			m.applied(test.placed)
			uid, key := m.uid(test.path), string(m.manifests(test.placed)[0].Key)
			test.fill(m, m.ownedBy(test.path))

			m.Withdraw("p")
			if test.stays {
				m.awaitKept(key)
				m.expectAlive(test.path, uid)
				m.dispose(events.DisposalDelete, key)
			}
			m.awaitDeletion(test.path)
		})
	}
}

func TestSnapshotsAndTheirCRDStay(t *testing.T) {
	const snapshots = "/apis/snapshot.storage.k8s.io/v1/namespaces/NS/volumesnapshots/"
	m := start(t)
	m.applied(object("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "s", "spec: {}"), `{apiVersion: apiextensions.k8s.io/v1,
		kind: CustomResourceDefinition, metadata: {name: volumesnapshots.snapshot.storage.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}},
		spec: {group: snapshot.storage.k8s.io, scope: Namespaced, names: {kind: VolumeSnapshot, plural: volumesnapshots},
		versions: [`+crdVersion("v1", true, anySchema)+`]}}`)
	uid := m.uid(snapshots + "s")
	m.Withdraw("p")
	m.awaitKept("CustomResourceDefinition.apiextensions.k8s.io/volumesnapshots.snapshot.storage.k8s.io", "VolumeSnapshot.snapshot.storage.k8s.io/NS/s")
	m.expectAlive(snapshots+"s", uid)
}

func TestANamespaceWithDataGoesOnlyWhenToldTo(t *testing.T) {
	for name, metadata := range map[string]string{"by an order": "", "by opting out": optedOut} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := startBare(t)
			m.applied("{apiVersion: v1, kind: Namespace, metadata: {name: NS" + metadata + "}}")
			m.post(claims, "kube", claim("data-db-0"))
			m.Withdraw("p")
			if metadata == "" {
				m.Await("p", events.PhaseRemoving, "data-db-0")
				m.expect(namespacePath, "/status/phase", "Active")
				m.dispose(events.DisposalDelete, "Namespace/NS")
			}
			m.awaitDeletion(namespacePath)
		})
	}
}

func TestAnOrderToDeleteANamespaceInUseDoesNotLieInWait(t *testing.T) {
	t.Parallel()
	m := startBare(t)
	m.applied(namespace, configMap("doomed"+marked, "k: v"))
	m.Assign("q", "", m.expand(configMap("other", "k: v")))
	m.Await("q", events.PhaseAvailable)
	m.Withdraw("p")
	m.awaitKept("ConfigMap/NS/doomed", "Namespace/NS")
	m.dispose(events.DisposalDelete, "ConfigMap/NS/doomed", "Namespace/NS")
	m.Await("p", events.PhaseRemoving, "of placement q")

	m.post(claims, "kube", claim("later"))
	m.Withdraw("q")
	m.Await("p", events.PhaseRemoving, "later")
	m.expect(namespacePath, "/status/phase", "Active")
}

func TestAForgottenObjectStaysWithoutMarks(t *testing.T) {
	m := start(t)
	m.applied(claim("data"))
	uid := m.uid(claims + "data")
	m.Withdraw("p")
	m.awaitKept("PersistentVolumeClaim/NS/data")
	m.dispose(events.DisposalForget, "PersistentVolumeClaim/NS/data")
	m.Await("p", events.PhaseRemoved)
	m.expectAlive(claims+"data", uid)
	m.expect(claims+"data", "/metadata/labels", none)
}

func TestDataIsNotRecreated(t *testing.T) {
	m := start(t)
	changed := func(annotations string) string {
		return strings.Replace(claim(`data, annotations: {pennant.dev/recreate: "true"`+annotations+"}"), "ReadWriteOnce", "ReadWriteMany", 1)
	}
	m.applied(claim("data"))
	uid := m.uid(claims + "data")
	m.assign("", changed(""))
	m.Await("p", events.PhaseApplyFailed, "not replaced, as it holds data")
	m.expectAlive(claims+"data", uid)
	m.assign("", changed(`, pennant.dev/keep: "false"`))
	m.awaitDeletion(claims + "data")
}

func TestNothingIsDeletedWhileClaimsCannotBeListed(t *testing.T) {
	m := start(t)
	m.applied(configMap("a", "k: v"))
	uid := m.uid(configMaps + "a")
	m.Intercept(refuse(func(r agenttest.Request) bool { return strings.HasSuffix(r.Path, "/persistentvolumeclaims") }))
	m.Withdraw("p")
	m.Await("p", events.PhaseRemoving, "cannot tell whether")
	m.expectAlive(configMaps+"a", uid)
	m.Intercept(nil)
	m.Await("p", events.PhaseRemoved)
}

func TestADeletedClaimIsNotReplacedByAnEmptyOne(t *testing.T) {
	m := start(t)
	m.applied(claim("data"))
	lose := func() {
		t.Helper()
		m.delete(claims + "data")
		m.patch(claims+"data", "kube", "metadata: {finalizers: null}")
		m.AwaitDifference(events.DifferenceHeld)
		m.Await("p", events.PhaseApplyFailed, "restore it there")
		m.expectGone(claims + "data")
	}

	lose()
	m.assign("", claim("data, labels: {release: two}"))
	m.Await("p", events.PhaseApplyFailed, "restore it there")
	m.post(claims, "velero", claim("data"))
	restored := m.uid(claims + "data")
	m.AwaitDifference(events.DifferenceGone)
	m.expectAlive(claims+"data", restored)
	m.expect(claims+"data", "/metadata/labels/release", "two")

	lose()
	m.Send(m.RepairOrder(m.manifests(claim("data"))[0].Key))
	m.AwaitDifference(events.DifferenceRepaired)
	m.uid(claims + "data")
}
