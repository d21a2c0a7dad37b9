// Package agent_test tests the agent's engine on a real kube-apiserver, with a scripted hub.
package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-openapi/jsonpointer"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/agenttest"
)

// cluster is shared. Each test has its own agent, namespace and API group in it.
var cluster *rig.Cluster

func TestMain(m *testing.M) {
	r, err := rig.New()
	if err != nil {
		log.Fatal(err)
	}
	if cluster, err = r.Cluster(context.Background(), "member", rig.ClusterOptions{}); err == nil {
		m.Run()
	}
	if err = errors.Join(err, r.Close()); err != nil {
		log.Fatal(err)
	}
}

var members atomic.Int32

// member is one test's agent. In its manifests and paths, NS stands for the test's namespace.
type member struct {
	*agenttest.Harness
	t  *testing.T
	ns string
}

// start gives a test an agent and a namespace that exists.
func start(t *testing.T) *member {
	t.Parallel()
	m := startBare(t)
	m.post("/api/v1/namespaces", "someone", namespace)
	return m
}

// startBare is start for a test that places its namespace or cannot run beside others.
func startBare(t *testing.T) *member {
	ns := fmt.Sprintf("t%03d", members.Add(1))
	return &member{Harness: agenttest.Start(t, cluster.Config, "agent-"+strings.TrimPrefix(ns, "t")), t: t, ns: ns}
}

func (m *member) expand(text string) string {
	return strings.NewReplacer("NS", m.ns, "\t", " ").Replace(text)
}

func (m *member) manifests(documents ...string) []events.Manifest {
	return agenttest.Manifests(m.t, m.expandAll(documents)...)
}

func (m *member) expandAll(documents []string) (expanded []string) {
	for _, document := range documents {
		expanded = append(expanded, m.expand(document))
	}
	return expanded
}

// assign releases documents as the placement p.
func (m *member) assign(strategy string, documents ...string) {
	m.t.Helper()
	m.Assign("p", m.expand(strategy), m.expandAll(documents)...)
}

// place is assign, and a wait until all is available.
func (m *member) place(strategy string, documents ...string) events.Outcome {
	m.t.Helper()
	m.assign(strategy, documents...)
	return m.Await("p", events.PhaseAvailable)
}

// settle waits until the agent has dealt with every change made so far to ConfigMaps, and all that it had queued.
func (m *member) settle() {
	m.t.Helper()
	m.Assign("probe", "", m.expand(configMap("probe", "a: hub")))
	m.Await("probe", events.PhaseAvailable)
	m.Withdraw("probe")
	m.Await("probe", events.PhaseRemoved)
}

func (m *member) send(request *rest.Request, path, manager, body string) error {
	data := rig.Must(yaml.YAMLToJSON([]byte(m.expand(body))))(m.t)
	return request.AbsPath(m.expand(path)).Param("fieldManager", manager).Body(data).Do(context.Background()).Error()
}

func api() rest.Interface { return cluster.Client.Discovery().RESTClient() }

// post creates an object as someone other than the agent. Path is that of its collection.
func (m *member) post(path, manager, document string) {
	m.t.Helper()
	rig.Check(m.t, m.send(api().Post().SetHeader("Content-Type", "application/json"), path, manager, document))
}

// patch sends a merge patch.
func (m *member) patch(path, manager, patch string) {
	m.t.Helper()
	rig.Check(m.t, m.send(api().Patch(types.MergePatchType), path, manager, patch))
}

func (m *member) delete(path string) {
	m.t.Helper()
	options := rig.Must(json.Marshal(metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))(m.t)
	rig.Check(m.t, api().Delete().AbsPath(m.expand(path)).SetHeader("Content-Type", "application/json").Body(options).Do(context.Background()).Error())
}

// get returns an object, which is empty if there is none.
func (m *member) get(path string) *unstructured.Unstructured {
	m.t.Helper()
	obj := &unstructured.Unstructured{}
	data, err := api().Get().AbsPath(m.expand(path)).DoRaw(context.Background())
	if !apierrors.IsNotFound(err) {
		rig.Check(m.t, errors.Join(err, utiljson.Unmarshal(data, &obj.Object)))
	}
	return obj
}

// field returns the value at a JSON pointer as text, or "<nil>".
func (m *member) field(path, pointer string) string {
	m.t.Helper()
	parsed := rig.Must(jsonpointer.New(pointer))(m.t)
	value, _, _ := parsed.Get(m.get(path).Object) // an absent field reads as nil
	return fmt.Sprint(value)
}

func (m *member) expect(path, pointer, want string) {
	m.t.Helper()
	if got := m.field(path, pointer); got != want {
		m.t.Errorf("%s%s is %s, want %s", path, pointer, got, want)
	}
}

func (m *member) await(path, pointer, want string) {
	m.t.Helper()
	m.Eventually(func() error { return agenttest.Equal(m.field(path, pointer), want) })
}

func (m *member) uid(path string) string {
	m.t.Helper()
	uid := m.get(path).GetUID()
	if uid == "" {
		m.t.Fatalf("%s does not exist", path)
	}
	return string(uid)
}

// expectAlive fails unless the object with that UID exists and is not being deleted.
func (m *member) expectAlive(path, uid string) {
	m.t.Helper()
	m.expect(path, "/metadata/uid", uid)
	m.expect(path, "/metadata/deletionTimestamp", none)
}

func (m *member) expectGone(path string) {
	m.t.Helper()
	m.expect(path, "/metadata/uid", none)
}

// writes lists the agent's writes in the test's namespace since the last look at its requests.
func (m *member) writes() (paths []string) {
	for _, r := range m.Requests("/" + m.ns + "/") {
		if r.Writes() && !strings.HasSuffix(r.Path, "/probe") {
			paths = append(paths, r.Path)
		}
	}
	return paths
}

func (m *member) expectNoDifference() {
	m.t.Helper()
	if all := m.Differences(); len(all) > 0 {
		m.t.Errorf("differences were reported: %+v", all)
	}
}

func expectEqual(t *testing.T, got, want any) {
	t.Helper()
	if err := agenttest.Equal(got, want); err != nil {
		t.Error(err)
	}
}
