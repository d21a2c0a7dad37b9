package agenttest

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/events"
)

var (
	modelObjects    = []string{"a", "b", "c", "d", "e", "f"}
	modelPlacements = []events.PlacementID{"p", "q", "r"}
	// models keeps runs on one server apart.
	models atomic.Int32
)

// model knows what a member must hold, whatever order the agent works in.
type model struct {
	*Harness
	rand       *rand.Rand
	namespace  string
	configMaps typedcore.ConfigMapInterface
	steps      []string

	// wanted holds each placement's value for each of its objects.
	wanted map[events.PlacementID]map[string]string
	// theirs holds the objects that the agent must never delete, and lasting
	// those that have been wanted ever since the last check.
	theirs, lasting map[string]types.UID
	// dropped holds what each placement has let go of since the last check.
	dropped map[string]bool
	// late holds updates that will arrive again, or out of order.
	late []*events.MemberUpdate
}

// RunModel makes random edits, lost, repeated and late updates, drifts and
// crashes. Now and then it checks that the member converges, and that nothing
// was deleted that should have stayed. The seed fixes the steps, not their timing.
func RunModel(t T, config *rest.Config, seed uint64, steps int) {
	t.Helper()
	core := typedcore.NewForConfigOrDie(config)
	m := &model{
		rand: rand.New(rand.NewPCG(seed, 0)), namespace: fmt.Sprintf("model-%d-%d", seed, models.Add(1)),
		wanted: map[events.PlacementID]map[string]string{}, theirs: map[string]types.UID{}, dropped: map[string]bool{},
	}
	m.Harness, m.configMaps = Start(t, config, m.namespace+"-agent"), core.ConfigMaps(m.namespace)
	_, err := core.Namespaces().Create(context.Background(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: m.namespace}}, metav1.CreateOptions{})
	m.must(err)
	for _, name := range modelObjects[:2] {
		created, err := m.configMaps.Create(context.Background(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
		m.must(err)
		m.theirs[name] = created.UID
	}
	actions := []func(){
		m.assign, m.assign, m.assign, m.assign, m.assign, m.assign, m.withdraw, m.withdraw, m.abandon, m.redeliver, m.redeliver,
		m.drift, m.delete, m.crash, m.crash, m.toggleHub, m.check,
	}
	for range steps {
		pick(m, actions)()
		time.Sleep(time.Duration(m.rand.IntN(10)) * time.Millisecond)
	}
	m.check()
	for _, id := range modelPlacements {
		m.want(id, nil)
		m.Withdrawal(id, false)
	}
	m.check()
}

func pick[V any](m *model, from []V) V { return from[m.rand.IntN(len(from))] }

func (m *model) note(format string, args ...any) {
	m.steps = append(m.steps, fmt.Sprintf(format, args...))
}

func (m *model) must(err error) {
	if err != nil && !apierrors.IsNotFound(err) {
		m.t.Fatalf("%v after\n%s", err, strings.Join(m.steps, "\n"))
	}
}

func (m *model) assign() {
	id, values := pick(m, modelPlacements), map[string]string{}
	var documents []string
	for _, name := range modelObjects {
		if m.rand.IntN(2) == 0 {
			values[name] = pick(m, []string{"one", "one", "two"})
			documents = append(documents, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {k: %s}}",
				m.namespace, name, values[name]))
		}
	}
	m.note("assign %s %v", id, values)
	m.want(id, values)
	m.deliver(m.Assignment(id, events.Settings{}, Manifests(m.t, documents...)))
}

func (m *model) withdraw() {
	id := pick(m, modelPlacements)
	m.note("withdraw %s", id)
	m.want(id, nil)
	m.deliver(m.Withdrawal(id, false))
}

// abandon is checked on both sides, since a later order for the placement would rightly overrule it.
func (m *model) abandon() {
	id := pick(m, modelPlacements)
	m.check()
	m.note("abandon %s", id)
	for name := range m.wanted[id] {
		m.theirs[name] = m.lasting[name]
	}
	for name, owner := range m.deferred() {
		if live, err := m.configMaps.Get(context.Background(), name, metav1.GetOptions{}); err == nil && owner == id {
			m.theirs[name] = live.UID
		}
	}
	m.want(id, nil)
	m.CrashAfter(1 + m.rand.IntN(6))
	m.deliver(m.Withdrawal(id, true))
	time.Sleep(20 * time.Millisecond)
	m.restart()
	m.check()
}

func (m *model) want(id events.PlacementID, values map[string]string) {
	before := m.wanted[id]
	m.wanted[id] = values
	for _, name := range modelObjects {
		if before[name] != "" && values[name] == "" {
			m.dropped[string(id)+name] = true
		}
		// A placement that takes an object back may find that its earlier order was carried out.
		if len(m.values(name)) == 0 || values[name] != "" && m.dropped[string(id)+name] {
			delete(m.lasting, name)
		}
	}
}

func (m *model) values(name string) (values []string) {
	for _, objects := range m.wanted {
		if objects[name] != "" {
			values = append(values, objects[name])
		}
	}
	return values
}

func (m *model) deliver(u *events.MemberUpdate) {
	fate := pick(m, []string{"on time", "on time", "on time", "twice", "late", "lost"})
	m.note("  update %d is %s", u.Cursor.Seq, fate)
	if fate == "on time" || fate == "twice" {
		m.Send(u)
	}
	if fate == "twice" || fate == "late" {
		m.late = append(m.late, u)
	}
}

func (m *model) redeliver() {
	if len(m.late) > 0 {
		u := pick(m, m.late)
		m.note("update %d arrives", u.Cursor.Seq)
		m.Send(u)
	}
}

func (m *model) drift() {
	name := pick(m, modelObjects)
	m.note("edit %s", name)
	_, err := m.configMaps.Patch(context.Background(), name, types.MergePatchType,
		[]byte(`{"data": {"k": "drifted"}}`), metav1.PatchOptions{FieldManager: "kubectl-edit"})
	m.must(err)
}

func (m *model) delete() {
	name := pick(m, modelObjects)
	m.note("delete %s", name)
	m.must(m.configMaps.Delete(context.Background(), name, metav1.DeleteOptions{}))
	delete(m.theirs, name)
	delete(m.lasting, name)
}

func (m *model) toggleHub() {
	down := m.rand.IntN(2) == 0
	m.note("hub down: %v", down)
	m.SetDown(down)
}

func (m *model) check() {
	m.note("check")
	m.SetDown(false)
	m.Sync()
	live := map[string]corev1.ConfigMap{}
	m.Eventually(func() error {
		list, err := m.configMaps.List(context.Background(), metav1.ListOptions{})
		m.must(err)
		clear(live)
		for _, item := range list.Items {
			live[item.Name] = item
		}
		for _, kept := range []map[string]types.UID{m.theirs, m.lasting} {
			for name, uid := range kept {
				if live[name].UID != uid {
					m.must(fmt.Errorf("%s was deleted", name))
				}
			}
		}
		if err := m.converged(live); err != nil {
			return fmt.Errorf("%w after\n%s", err, strings.Join(m.steps, "\n"))
		}
		return nil
	})
	m.lasting, m.dropped = map[string]types.UID{}, map[string]bool{}
	for name, object := range live {
		if len(m.values(name)) > 0 {
			m.lasting[name] = object.UID
		}
	}
}

// deferred returns the objects that placements in conflict have dropped, and must not remove yet.
func (m *model) deferred() map[string]events.PlacementID {
	names := map[string]events.PlacementID{}
	for id := range m.wanted {
		outcome := m.Outcome(id)
		for _, problem := range outcome.Problems {
			if outcome.Phase == events.PhaseApplyFailed && strings.HasPrefix(problem.Message, "it stays until") {
				names[problem.Key.Name()] = id
			}
		}
	}
	return names
}

func (m *model) converged(live map[string]corev1.ConfigMap) error {
	deferred := m.deferred()
	for _, name := range modelObjects {
		object, exists := live[name]
		switch values := m.values(name); {
		case len(values) > 0 && !slices.Contains(values, object.Data["k"]):
			return fmt.Errorf("%s is %v, want one of %v", name, object.Data, values)
		case len(values) == 0 && exists && deferred[name] == "" && (m.theirs[name] == "" || len(object.Labels) > 0):
			return fmt.Errorf("%s is an orphan: %v", name, object.ObjectMeta)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(m.wanted)) {
		want, problems := events.PhaseAvailable, 0
		for _, owner := range deferred {
			if owner == id {
				problems++
			}
		}
		for name, value := range m.wanted[id] {
			if live[name].Data["k"] != value {
				want, problems = events.PhaseApplyFailed, problems+1
			}
		}
		if m.wanted[id] == nil {
			want = events.PhaseRemoved
		}
		if got := m.Outcome(id); got.Phase != want || len(got.Problems) != problems {
			return fmt.Errorf("%s is %+v, want %s", id, got, want)
		}
	}
	return nil
}

func (m *model) crash() {
	writes := 1 + m.rand.IntN(5)
	m.note("crash after %d writes of:", writes)
	m.crashDuring(writes, m.assign)
}
