package agenttest

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

var (
	claims       = kube.Resource{Version: "v1", Kind: "PersistentVolumeClaim", Plural: "persistentvolumeclaims", Namespaced: true}
	volumes      = kube.Resource{Version: "v1", Kind: "PersistentVolume", Plural: "persistentvolumes"}
	configMaps   = kube.Resource{Version: "v1", Kind: "ConfigMap", Plural: "configmaps", Namespaced: true}
	statefulSets = kube.Resource{Group: "apps", Version: "v1", Kind: "StatefulSet", Plural: "statefulsets", Namespaced: true}
)

// In these texts, FIXED stands for the value of an immutable field.
const (
	claimSpec = "spec: {accessModes: [ReadWriteOnce], storageClassName: FIXED, resources: {requests: {storage: 1Gi}}}"
	setSpec   = `spec: {serviceName: FIXED, selector: {matchLabels: {app: db}}, persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete},
  volumeClaimTemplates: [{metadata: {name: data}, ` + claimSpec + `}],
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}}`
)

// part is one object of the application that RunMistakes places.
type part struct {
	resource kube.Resource
	// metadata follows the name.
	name, metadata, body string
	// precious is set if no mistake may delete the object.
	precious bool
}

// mistakes makes the slips that a platform team makes, on one agent with default settings.
type mistakes struct {
	*Harness
	rand      *rand.Rand
	client    *kube.Client
	namespace string
	parts     []part
	steps     []string

	// precious holds the UID that each precious object had at the start.
	precious map[part]types.UID
	// released holds every revision so far, for rollbacks, and placed the placements that the hub knows.
	released [][]string
	placed   map[events.PlacementID]bool
}

// RunMistakes places an application with data, makes random mistakes, and checks
// that nothing which holds data is ever deleted. At the end it checks that all
// else is deleted, and that the rest is listed. The seed fixes the steps, not their timing.
func RunMistakes(t T, config *rest.Config, seed uint64, steps int) {
	t.Helper()
	m := &mistakes{
		rand: rand.New(rand.NewPCG(seed, 1)), namespace: fmt.Sprintf("mistakes-%d-%d", seed, models.Add(1)),
		precious: map[part]types.UID{}, placed: map[events.PlacementID]bool{},
	}
	m.Harness = Start(t, config, m.namespace+"-agent")
	var err error
	m.client, err = kube.NewClient(config)
	m.must(err)
	m.install()
	actions := []func(){
		m.dropSome, m.dropSome, m.dropSome, m.dropAll, m.deletePlacement, m.deletePlacement, m.rollBack, m.rollBack, m.changeImmutable,
		m.breakRevision, m.onlyCompare, m.staleOrder, m.crash, m.loseState, m.replaceHub, m.toggleHub,
	}
	for range steps {
		actions[m.rand.IntN(len(actions))]()
		if m.rand.IntN(3) > 0 {
			m.settle()
		}
		m.check()
	}
	m.uninstall()
}

func (m *mistakes) must(err error) {
	if err != nil {
		m.t.Fatalf("%v after\n%s", err, strings.Join(m.steps, "\n"))
	}
}

func (m *mistakes) note(format string, args ...any) {
	m.steps = append(m.steps, fmt.Sprintf(format, args...))
}

func (m *mistakes) key(p part) events.Key {
	if !p.resource.Namespaced {
		return p.resource.Key("", p.name)
	}
	return p.resource.Key(m.namespace, p.name)
}

func (m *mistakes) document(p part, fixed string) string {
	text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %q, name: %s%s}, %s}",
		p.resource.APIVersion(), p.resource.Kind, m.key(p).Namespace(), p.name, p.metadata, p.body)
	return strings.ReplaceAll(text, "FIXED", fixed)
}

func (m *mistakes) documents(fixed string, chosen func() bool) (documents []string) {
	for _, p := range m.parts {
		if chosen() {
			documents = append(documents, m.document(p, fixed))
		}
	}
	return documents
}

func (m *mistakes) get(p part) *kube.Object {
	live, err := m.client.Get(context.Background(), p.resource, m.key(p))
	m.must(err)
	return live
}

// create makes an object as a controller on the member would, and returns the metadata that makes it an owner.
func (m *mistakes) create(p part) string {
	body := Manifests(m.t, m.document(p, "one"))[0].Body
	live, err := m.client.Create(context.Background(), p.resource, m.namespace, body, kube.Write{})
	m.must(err)
	m.precious[p] = live.GetUID()
	return ownerReference(live)
}

func ownerReference(owner *kube.Object) string {
	return fmt.Sprintf(", ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]",
		owner.GetAPIVersion(), owner.GetKind(), owner.GetName(), owner.GetUID())
}

func (m *mistakes) install() {
	const recreate = `, annotations: {pennant.dev/recreate: "true"}`
	// A ConfigMap stands in for an operator's custom object.
	database := part{configMaps, "database", recreate, "immutable: true, data: {k: FIXED}", true}
	m.parts = []part{
		database,
		{kube.Namespaces, m.namespace, "", "spec: {}", true},
		{claims, "uploads", recreate, claimSpec, true},
		{volumes, m.namespace, recreate, "spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /FIXED}}", true},
		{statefulSets, "db", recreate, setSpec, true},
		{configMaps, "helm", ", annotations: {helm.sh/resource-policy: keep}", "data: {k: FIXED}", true},
		{configMaps, "flux", ", labels: {kustomize.toolkit.fluxcd.io/prune: disabled}", "data: {k: FIXED}", true},
		{configMaps, "argo", `, annotations: {argocd.argoproj.io/sync-options: "Replace=true,Prune=false"}`, "data: {k: FIXED}", true},
		{configMaps, "settings", "", "data: {k: FIXED}", false},
		{configMaps, "frozen", recreate, "immutable: true, data: {k: FIXED}", false},
	}
	m.release("p", "", m.documents("one", always))
	m.settle()
	for _, p := range m.parts {
		if p.precious {
			m.precious[p] = m.get(p).GetUID()
		}
	}
	owner := ownerReference(m.get(database))
	for depth := range m.rand.IntN(4) {
		owner = m.create(part{resource: configMaps, name: fmt.Sprint("shard-", depth), metadata: owner, body: "data: {}"})
	}
	m.create(part{resource: claims, name: "tables", metadata: owner, body: claimSpec})
	m.create(part{resource: claims, name: "data-db-0", body: claimSpec})
}

func always() bool { return true }

func (m *mistakes) coin() bool { return m.rand.IntN(2) == 0 }

// placement is mostly p. A release to q is a renamed placement, or a second one that selects the same objects.
func (m *mistakes) placement() events.PlacementID {
	return []events.PlacementID{"p", "p", "q"}[m.rand.IntN(3)]
}

func (m *mistakes) release(id events.PlacementID, strategy string, documents []string) {
	var keys []events.Key
	for _, manifest := range Manifests(m.t, documents...) {
		keys = append(keys, manifest.Key)
	}
	m.note("  release to %s %s %v", id, strategy, keys)
	m.released, m.placed[id] = append(m.released, documents), true
	m.Assign(id, strategy, documents...)
}

func (m *mistakes) dropSome() {
	m.note("drop objects")
	m.release(m.placement(), "", m.documents("one", m.coin))
}

func (m *mistakes) dropAll() {
	m.note("mistype a resource selector")
	m.release(m.placement(), "", nil)
}

func (m *mistakes) deletePlacement() {
	id := m.placement()
	m.note("delete %s, or mistype its cluster selector", id)
	m.placed[id] = true
	m.Withdraw(id)
}

func (m *mistakes) rollBack() {
	m.note("roll back")
	m.release(m.placement(), "", m.released[m.rand.IntN(len(m.released))])
}

func (m *mistakes) changeImmutable() {
	m.note("change immutable fields")
	m.release(m.placement(), "", m.documents("two", always))
}

func (m *mistakes) breakRevision() {
	m.note("release a kind that the member lacks")
	m.release(m.placement(), "", append(m.documents("one", m.coin), "{apiVersion: example.com/v1, kind: Absent, metadata: {name: a}}"))
}

func (m *mistakes) onlyCompare() {
	m.note("switch to ReportDiff")
	m.release(m.placement(), "type: ReportDiff", m.documents("one", m.coin))
}

// staleOrder has an order to delete everything arrive only after the next release.
func (m *mistakes) staleOrder() {
	id := m.placement()
	m.note("an order to delete what %s kept is overtaken", id)
	var keys []events.Key
	for _, p := range m.parts {
		keys = append(keys, m.key(p))
	}
	m.DisposalOrder(id, events.DisposalDelete, keys...)
	m.release(id, "", m.documents("one", m.coin))
}

func (m *mistakes) loseState() {
	m.note("delete the stopped agent's state")
	m.Stop()
	_, err := m.client.List(context.Background(), kube.Scope{Resource: kube.Secrets, Namespace: m.Namespace}, func(item kube.Item) {
		m.must(m.client.Delete(context.Background(), kube.Secrets, item.Key, item.UID))
	})
	m.must(err)
	m.Restart()
}

func (m *mistakes) replaceHub() {
	m.note("join an empty hub")
	m.Replace()
	clear(m.placed)
	m.Sync()
}

func (m *mistakes) toggleHub() {
	down := m.coin()
	m.note("hub down: %v", down)
	m.SetDown(down)
}

// settle waits until the agent has had a go at all that the hub wants.
func (m *mistakes) settle() {
	m.Sync()
	for _, id := range slices.Sorted(maps.Keys(m.placed)) {
		m.Eventually(func() error {
			if m.Outcome(id).Phase == "" {
				return fmt.Errorf("%s has no outcome after\n%s", id, strings.Join(m.steps, "\n"))
			}
			return nil
		})
	}
}

func (m *mistakes) check() {
	for p, uid := range m.precious {
		if live := m.get(p); live == nil || live.GetUID() != uid || live.GetDeletionTimestamp() != nil {
			m.must(fmt.Errorf("%s was deleted", m.key(p)))
		}
	}
}

// uninstall shows that the agent was not simply afraid to delete anything.
func (m *mistakes) uninstall() {
	m.note("uninstall")
	m.SetDown(false)
	// Lost state leaves objects adopted, which alone would keep them.
	m.release("p", "ownAdopted: true", m.documents("one", always))
	m.Withdraw("q")
	m.Eventually(func() error {
		outcome := m.Outcome("p")
		if outcome.Phase == "" || slices.ContainsFunc(outcome.Problems, func(p events.Problem) bool { return !p.Applied }) {
			return fmt.Errorf("not applied: %+v after\n%s", outcome, strings.Join(m.steps, "\n"))
		}
		return nil
	})
	m.Withdraw("p")
	m.Eventually(func() error {
		outcome := m.Outcome("p")
		for _, p := range m.parts {
			listed := slices.ContainsFunc(outcome.Problems, func(problem events.Problem) bool { return problem.Key == m.key(p) && problem.Kept() })
			if exists := m.get(p) != nil; listed != p.precious || exists != p.precious {
				return fmt.Errorf("%s exists: %v, in %+v after\n%s", m.key(p), exists, outcome, strings.Join(m.steps, "\n"))
			}
		}
		return nil
	})
	m.check()
}

func (m *mistakes) crash() {
	writes := 1 + m.rand.IntN(4)
	m.note("crash after %d writes of:", writes)
	m.crashDuring(writes, m.dropSome)
}
