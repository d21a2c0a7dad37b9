package agent_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/agenttest"
)

// shapes returns a schema with a list, a set, a map and a struct, at the top and inside a keyed list.
func shapes(atomic bool) string {
	list, set, mapType := "x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name]", "set", "granular"
	if atomic {
		list, set, mapType = "x-kubernetes-list-type: atomic", "atomic", "atomic"
	}
	all := fmt.Sprintf(`list: {type: array, %s, items: {type: object, required: [name], properties: {name: {type: string}}}},
		set: {type: array, x-kubernetes-list-type: %s, items: {type: string}},
		map: {type: object, x-kubernetes-map-type: %s, additionalProperties: {type: string}},
		struct: {type: object, x-kubernetes-map-type: %[3]s, properties: {old: {type: string}, new: {type: string}}}`, list, set, mapType)
	return fmt.Sprintf(`{type: object, properties: {%s, deep: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
		items: {type: object, required: [name], properties: {name: {type: string}, %[1]s}}}}}`, all)
}

func shaped(word string) string {
	all := strings.ReplaceAll("list: [{name: W}], set: [W], map: {W: x}, struct: {W: x}", "W", word)
	return widget(fmt.Sprintf("{%s, deep: [{name: d, %[1]s}]}", all))
}

// watchWidget returns a function that lists every spec that the widget has had since.
func (m *member) watchWidget() func() []string {
	resource := schema.GroupVersionResource{Group: m.ns + ".example.com", Version: "v1", Resource: "widgets"}
	client := cluster.Dynamic.Resource(resource).Namespace(m.ns)
	var mu sync.Mutex
	var specs []string
	note := func(obj *unstructured.Unstructured) {
		mu.Lock()
		defer mu.Unlock()
		specs = append(specs, fmt.Sprint(obj.Object["spec"]))
	}
	// A changed CRD ends its watches, so list and watch again each time.
	go func() {
		for ctx := m.t.Context(); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			list, err := client.List(ctx, metav1.ListOptions{})
			if err != nil || len(list.Items) == 0 {
				continue
			}
			note(&list.Items[0])
			if w, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}); err == nil {
				for event := range w.ResultChan() {
					if obj, ok := event.Object.(*unstructured.Unstructured); ok {
						note(obj)
					}
				}
			}
		}
	}()
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(specs)
	}
}

func TestDroppedEntriesGoAfterASchemaChange(t *testing.T) {
	for _, wasAtomic := range []bool{true, false} {
		for _, how := range []string{"in the same release", "by someone else", "while the agent is down"} {
			t.Run(fmt.Sprintf("atomic before: %v, changed %s", wasAtomic, how), func(t *testing.T) {
				m := start(t)
				before, after := []string{shaped("old")}, []string{shaped("new")}
				if how == "in the same release" {
					before, after = append(before, crd(shapes(wasAtomic))), append(after, crd(shapes(!wasAtomic)))
				} else {
					m.post(crds, "someone", crd(shapes(wasAtomic)))
				}
				m.place("", before...)
				specs := m.watchWidget()
				if how == "while the agent is down" {
					m.Stop()
				}
				if how != "in the same release" {
					m.patch(widgetsCRD, "someone", crd(shapes(!wasAtomic)))
					m.settleUnlessDown(how == "while the agent is down")
				}

				m.place("", after...)

				m.Eventually(func() error { return agenttest.Equal(strings.Contains(fmt.Sprint(specs()), "new"), true) })
				for _, spec := range append(specs(), m.field(widgets+"w", "/spec")) {
					if strings.Contains(spec, "old") && strings.Contains(spec, "new") {
						t.Errorf("the object had both: %s", spec)
					}
				}
			})
		}
	}
}

func (m *member) settleUnlessDown(down bool) {
	if down {
		m.Restart()
		m.Sync()
	}
	m.settle()
}

func TestAControllersEntryOutlivesTheSchemaChange(t *testing.T) {
	m := start(t)
	m.place("", crd(shapes(true)), widget("{list: [{name: old}]}"))
	m.place("", crd(shapes(false)), widget("{list: [{name: old}]}"))
	m.Eventually(func() error { // The list is atomic, and the apply conflicts, until the server has the new schema.
		return m.send(api().Patch(types.ApplyPatchType), widgets+"w", "controller", widget("{list: [{name: theirs}]}"))
	})

	m.place("", crd(shapes(false)), widget("{list: [{name: new}]}"))

	if list := m.field(widgets+"w", "/spec/list"); strings.Contains(list, "old") || !strings.Contains(list, "theirs") || !strings.Contains(list, "new") {
		t.Errorf("the list is %s", list)
	}
}

func TestAnAdoptedObjectLosesDroppedFields(t *testing.T) {
	const kept, dropped = "image: one, ports: [{containerPort: 80}", ", {containerPort: 81}], env: [{name: A, value: a}], livenessProbe: {tcpSocket: {port: 80}}"
	full := deployment("minReadySeconds: 5,", kept+dropped)
	for tool, create := range map[string]func(*member){
		"kubectl":             func(m *member) { rig.Must(cluster.Apply(m.t.Context(), "---\n"+m.expand(full)))(m.t) },
		"kubectl server-side": func(m *member) { rig.Must(cluster.Apply(m.t.Context(), "---\n"+m.expand(full), "--server-side"))(m.t) },
		"helm":                func(m *member) { m.helmInstall(full) },
		"KubeFleet": func(m *member) {
			m.post(deployments, "work-api-agent", full)
			m.patch(deployments+"web", "work-api-agent",
				"metadata: {ownerReferences: [{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: AppliedWork, name: w, uid: abc}]}")
		},
	} {
		t.Run(tool, func(t *testing.T) {
			m := start(t)
			create(m)
			m.patch(deployments+"web", "operator", "{metadata: {annotations: {theirs: x}}, spec: {revisionHistoryLimit: 3}}")
			uid := m.uid(deployments + "web")
			m.assign("", full)
			m.Await("p", events.PhaseApplied)

			m.assign("", deployment("", kept+"]"))
			m.Await("p", events.PhaseApplied)

			const container = "/spec/template/spec/containers/0"
			for _, pointer := range []string{"/spec/minReadySeconds", container + "/env", container + "/livenessProbe", container + "/ports/1", "/metadata/ownerReferences"} {
				m.expect(deployments+"web", pointer, none)
			}
			m.expect(deployments+"web", "/metadata/annotations/theirs", "x")
			m.expect(deployments+"web", "/spec/revisionHistoryLimit", "3")
			m.expectAlive(deployments+"web", uid)
		})
	}
}

func (m *member) helmInstall(document string) {
	chart := m.t.TempDir()
	rig.Check(m.t, os.CopyFS(chart, fstest.MapFS{
		"Chart.yaml":         {Data: []byte("{apiVersion: v2, name: web, version: 1.0.0}")},
		"templates/web.yaml": {Data: rig.Must(yaml.JSONToYAML(m.manifests(document)[0].Body))(m.t)},
	}))
	helm := rig.Must(rig.Tool("helm"))(m.t)
	rig.Must(rig.Run(m.t.Context(), "", helm, "install", "web", chart, "--kubeconfig", cluster.Kubeconfig, "--namespace", m.ns))(m.t)
}

func TestChangingTheAPIVersionKeepsTheObject(t *testing.T) {
	m := start(t)
	oldOnly, both := crdVersion("v1beta1", true, anySchema), crdVersion("v1beta1", false, anySchema)+", "+crdVersion("v1", true, anySchema)
	old := func(name, spec string) string { return object("NS.example.com/v1beta1", "Widget", name, "spec: "+spec) }
	current := func(name string) string { return object("NS.example.com/v1", "Widget", name, "spec: {kept: 1}") }
	m.post(crds, "someone", crdWith(oldOnly))
	m.place("", old("early", "{kept: 1, dropped: 1}"), old("late", "{kept: 1, dropped: 1}"), old("pruned", "{}"))
	m.patch(widgetsCRD, "someone", crdWith(both))
	m.await(widgets+"late", "/spec/kept", "1")
	early, late := m.uid(widgets+"early"), m.uid(widgets+"late")
	m.place("", current("early"), old("late", "{kept: 1, dropped: 1}"), old("pruned", "{}"))

	// Store the objects at the new version, and then take the old one away.
	for _, name := range []string{"late", "pruned"} {
		m.patch(widgets+name+"/status", "controller", "status: {n: 1}")
	}
	m.patch(widgetsCRD+"/status", "someone", "status: {storedVersions: [v1]}")
	m.patch(widgetsCRD, "someone", crd(anySchema))
	m.Await("p", events.PhaseApplyFailed, "at version v1beta1")
	m.patch(widgets+"late/status", "controller", "status: {n: 2}") // This write discards the agent's managed fields.

	m.place("", current("early"), current("late"))

	for name, uid := range map[string]string{"early": early, "late": late} {
		m.expectAlive(widgets+name, uid)
		m.expect(widgets+name, "/spec", "map[kept:1]")
	}
	m.expectGone(widgets + "pruned")
}
