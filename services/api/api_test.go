package api_test

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

func TestAPI(t *testing.T) {
	h := startHub(t)
	for name, test := range map[string]func(*testing.T, *hub){
		"writes become events": testWrites, "refusals append nothing": testRefusals, "cascade": testCascade,
		"status": testStatus, "concurrent writes": testConcurrentWrites, "second replica": testSecondReplica,
		"custom resources": testCustomResources, "large objects": testLargeObjects, "endpoints": testEndpoints,
		"written zeros": testWrittenZeros,
	} {
		t.Run(name, func(t *testing.T) { test(t, h) })
	}
}

func testWrites(t *testing.T, h *hub) {
	const service = `{"apiVersion":"v1","kind":"Service","metadata":{"name":"web","namespace":"default"},"spec":{"ports":[{"port":80}]}}`
	before := h.seq()
	written := must(h.apply(t, service))(t)
	must(h.apply(t, crp("unchanged", "none")))(t)
	time.Sleep(time.Second) // managedFields hold times in seconds
	must(h.apply(t, service))(t)
	must(h.apply(t, crp("unchanged", "none")))(t)

	logged := h.logged(t, before)
	if len(logged) != 2 || logged[0].Author != "admin" || logged[0].Subject != "Service/default/web" {
		t.Fatalf("logged %+v", logged)
	}
	if want := strconv.FormatUint(logged[0].Seq<<state.VersionShift, 10); written.GetResourceVersion() != want {
		t.Errorf("resourceVersion %s, want %s", written.GetResourceVersion(), want)
	}
	if got := h.placed("Service/default/web"); got != service {
		t.Errorf("placed as %s", got)
	}

	member := must(h.apply(t, `{apiVersion: cluster.kubernetes-fleet.io/v1, kind: MemberCluster, metadata: {name: east,
 finalizers: [kubernetes-fleet.io/membercluster-finalizer]}, spec: {identity: {kind: User, name: a}}}`))(t)
	if member.GetLabels()["kubernetes-fleet.io/member-name"] != "east" || len(member.GetFinalizers()) > 0 {
		t.Errorf("stored as %v", member)
	}
	must(h.apply(t, apiService("Metadata: text")))(t) // the fold must not take it for metadata
	must(h.apply(t, strings.Replace(crp("unknown", "a"), "kind: Namespace", "kind: Gadget", 1)))(t)
	if !slices.ContainsFunc(h.warnings.texts, func(text string) bool { return strings.Contains(text, "Gadget") }) {
		t.Errorf("warnings %q", h.warnings.texts)
	}
}

func testWrittenZeros(t *testing.T, h *hub) {
	const key = "Deployment.apps/default/zeros"
	deployment := func(pod string) string {
		return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: zeros, namespace: default}, spec: {selector: {}, template: {spec: {` + pod + `}}}}`
	}
	expect := func(step, pod string) {
		t.Helper()
		if got, want := h.placed(key), string(manifests(t, deployment(pod))[0]); got != want {
			t.Errorf("after %s:\n got %s\nwant %s", step, got, want)
		}
	}
	deployments, p := h.AppsV1().Deployments("default"), h.publisher(t, "admin")
	patch := func(style types.PatchType, body string) {
		must(deployments.Patch(t.Context(), "zeros", style, []byte(body), metav1.PatchOptions{FieldManager: "other"}))(t)
	}
	const b = `{name: b, env: [{name: x, value: ""}]}`
	expectActions(t, p.publish(t, deployment(`containers: [{name: a}, `+b+`]`)), events.Created)
	expectActions(t, p.publish(t, deployment(`hostNetwork: false, containers: [{name: a}, `+b+`]`)), events.Configured)
	expect("an apply", `hostNetwork: false, containers: [{name: a}, `+b+`]`)

	before := h.seq()
	must(deployments.Update(t.Context(), must(deployments.Get(t.Context(), "zeros", metav1.GetOptions{}))(t), metav1.UpdateOptions{}))(t)
	if h.seq() != before {
		t.Errorf("writing back what was read made it %s", h.placed(key))
	}
	patch(types.ApplyYAMLPatchType, deployment(`hostPID: false`))
	expect("another manager's apply", `hostNetwork: false, hostPID: false, containers: [{name: a}, `+b+`]`)
	expectActions(t, p.publish(t, deployment(`containers: [{name: a}, `+b+`]`)), events.Configured)
	expect("an apply that drops one", `hostPID: false, containers: [{name: a}, `+b+`]`)
	patch(types.StrategicMergePatchType, `{"spec":{"template":{"spec":{"hostPID":null,"containers":[{"name":"b","tty":false}]}}}}`)
	expect("a strategic patch", `containers: [{name: a}, {name: b, tty: false, env: [{name: x, value: ""}]}]`)
	patch(types.JSONPatchType, `[{"op":"remove","path":"/spec/template/spec/containers/0"},{"op":"add","path":"/spec/template/spec/tolerations","value":[]}]`)
	expect("a JSON patch", `tolerations: [], containers: [{name: b, tty: false, env: [{name: x, value: ""}]}]`)
}

// apiService returns an object of a kind that keeps any field.
func apiService(fields string) string {
	return `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.example.org}, ` + fields + `}`
}

func testRefusals(t *testing.T, h *hub) {
	ctx := t.Context()
	p := must(h.apply(t, crp("refusals", "none")))(t)
	dependent := func(name, on string) string {
		return strings.Replace(crp(name, "none"), "spec: {", "spec: {strategy: {dependsOn: [{name: "+on+"}]}, ", 1)
	}
	must(h.apply(t, dependent("hen", "egg")))(t)
	before := h.seq()
	apply := func(manifest string) error {
		_, err := h.apply(t, manifest)
		return err
	}
	_, statusErr := h.client(p).UpdateStatus(ctx, p, metav1.UpdateOptions{})
	_, forbidden := kubernetes.NewForConfigOrDie(h.config(t, "guest")).CoreV1().Secrets("").List(ctx, metav1.ListOptions{})
	ownCRD := parse(t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}`)
	for _, tc := range []struct {
		err  error
		want string
	}{
		{apply(configMap("missing", "a", "")), `namespaces "missing" not found`},
		{apply(configMap("default", "a", events.SealedToken("0123456789abcdef0123456789abcdef"))), "is reserved"},
		{apply(configMap("default", "a", strings.Repeat("x", api.MaxObjectBytes))), "the limit for an object is 6 MiB"},
		{apply(strings.Replace(crp("a", "a"), "spec: {", "spec: {policy: {placementType: PickN}, ", 1)), "numberOfClusters"},
		{apply(strings.Replace(crp("a", "a"), "kind: Namespace", "kind: ConfigMap", 1)), "is namespaced"},
		{apply(`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourceSnapshot, metadata: {name: a}}`), "read-only view"},
		{apply(apiService(`spec: ` + strings.Repeat("[", 600) + strings.Repeat("]", 600))), "deeper than the limit"},
		{apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: ` + strings.Repeat("a", 2000) + `}}`), "no more than 1024"},
		{apply(`{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ResourceEnvelope, metadata: {name: a, namespace: default},
 data: {a: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: other, nameſpace: default}}}}`), "envelope's"},
		{apply(dependent("egg", "hen")), "cycle: egg -> hen -> egg"},
		{statusErr, "none can be written"},
		{forbidden, `"guest" cannot list`},
		{h.client(ownCRD).Delete(ctx, "memberclusters.cluster.kubernetes-fleet.io", metav1.DeleteOptions{}), "part of the server"},
		{h.CoreV1().Namespaces().Delete(ctx, "default", metav1.DeleteOptions{}), "may not be deleted"},
	} {
		if tc.err == nil || !strings.Contains(tc.err.Error(), tc.want) {
			t.Errorf("got %.300v, want %q", tc.err, tc.want)
		}
	}
	if logged := h.logged(t, before); len(logged) > 0 {
		t.Errorf("logged %+v", logged)
	}
}

func testCascade(t *testing.T, h *hub) {
	for _, manifest := range []string{namespace("doomed"), configMap("doomed", "a", ""), configMap("doomed", "b", "")} {
		must(h.apply(t, manifest))(t)
	}
	before := h.seq()
	check(t, h.CoreV1().Namespaces().Delete(t.Context(), "doomed", metav1.DeleteOptions{}))
	var got []string
	for _, e := range h.logged(t, before) {
		got = append(got, fmt.Sprint(e.Data.(events.Logged).Summary(), " ", e.Remaining))
	}
	if want := []string{"ConfigMap/doomed/a deleted 2", "ConfigMap/doomed/b deleted 1", "Namespace/doomed deleted 0"}; !slices.Equal(got, want) {
		t.Errorf("logged %q", got)
	}
}

func next(t *testing.T, w watch.Interface) watch.Event {
	t.Helper()
	select {
	case e := <-w.ResultChan():
		return e
	case <-time.After(time.Minute):
		t.Fatal("no watch event")
		return watch.Event{}
	}
}

func testStatus(t *testing.T, h *hub) {
	ctx := t.Context()
	p := must(h.apply(t, crp("watched", "watched")))(t)
	if conditions, _, _ := unstructured.NestedSlice(p.Object, "status", "conditions"); len(conditions) == 0 {
		t.Fatalf("no status: %v", p)
	}
	w := must(h.dynamic.Resource(crps).Watch(ctx, metav1.ListOptions{ResourceVersion: p.GetResourceVersion(), FieldSelector: "metadata.name=watched"}))(t)
	defer w.Stop()

	// Writing a selected object makes the placement pending, which is a change of status.
	must(h.apply(t, namespace("watched")))(t)
	e := next(t, w)
	if changed, _ := e.Object.(*unstructured.Unstructured); e.Type != watch.Modified || changed.GetResourceVersion() == p.GetResourceVersion() {
		t.Fatalf("got %v", e)
	}

	// Patches go through however often the status changes.
	var writers sync.WaitGroup
	writers.Go(func() {
		for i := range 20 {
			if _, err := h.apply(t, configMap("watched", "a", strconv.Itoa(i))); err != nil {
				t.Error(err)
			}
		}
	})
	for i := range 20 {
		p = must(h.client(p).Patch(ctx, "watched", types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{"n":"%d"}}}`, i), metav1.PatchOptions{}))(t)
	}
	writers.Wait()
	h.runner.Read(func(s *state.State) {
		if o := s.Objects[events.PlacementID("watched").Key()]; o.Generation != 1 || bytes.Contains(o.JSON, []byte("status\"")) {
			t.Errorf("stored as %s", o.JSON)
		}
	})
}

func testConcurrentWrites(t *testing.T, h *hub) {
	must(h.apply(t, configMap("default", "shared", "")))(t)
	const n = 64
	var writers sync.WaitGroup
	for i := range n {
		writers.Go(func() {
			own, err := h.apply(t, configMap("default", fmt.Sprint("own-", i), ""))
			if err != nil {
				t.Error(err)
				return
			}
			if read, err := h.client(own).Get(t.Context(), own.GetName(), metav1.GetOptions{}); err != nil || read.GetResourceVersion() != own.GetResourceVersion() {
				t.Errorf("wrote %v, read %v, %v", own, read, err)
			}
			if _, err := h.client(own).Patch(t.Context(), "shared", types.MergePatchType, fmt.Appendf(nil, `{"data":{"k%d":""}}`, i), metav1.PatchOptions{}); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if shared := must(h.CoreV1().ConfigMaps("default").Get(t.Context(), "shared", metav1.GetOptions{}))(t); len(shared.Data) != n+1 {
		t.Errorf("%d of %d patches survived", len(shared.Data)-1, n)
	}
}

func testSecondReplica(t *testing.T, h *hub) {
	ctx := t.Context()
	old := must(h.apply(t, configMap("default", "replicated", "")))(t)
	must(h.apply(t, configMap("default", "replicated", "newer")))(t)
	replicas := []*hub{h, startReplica(t, h.bus, h.keys)}
	for i := range 20 {
		written := must(replicas[i%2].apply(t, configMap("default", "replicated", strconv.Itoa(i))))(t)
		read := must(replicas[1-i%2].CoreV1().ConfigMaps("default").Get(ctx, "replicated", metav1.GetOptions{}))(t)
		if read.Data["k"] != strconv.Itoa(i) || read.ResourceVersion != written.GetResourceVersion() {
			t.Fatalf("wrote %v, and the other replica has %v", written, read)
		}
	}
	if _, err := h.CoreV1().ConfigMaps("").Watch(ctx, metav1.ListOptions{ResourceVersion: "999999999999999"}); !apierrors.IsResourceExpired(err) {
		t.Errorf("a watch from another history got %v", err)
	}
	w := must(replicas[1].CoreV1().ConfigMaps("").Watch(ctx, metav1.ListOptions{ResourceVersion: old.GetResourceVersion()}))(t)
	defer w.Stop()
	if e := next(t, w); e.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(e.Object)) {
		t.Errorf("a watch from before the replica started got %v", e)
	}
}

func testCustomResources(t *testing.T, h *hub) {
	const key = "Widget.example.com/default/a"
	widget := func(version, spec string) string {
		return `{"apiVersion":"example.com/` + version + `","kind":"Widget","metadata":{"name":"a","namespace":"default"},"spec":` + spec + `}`
	}
	before := h.seq()
	crd := must(h.apply(t, widgetCRD))(t)
	uid := must(h.apply(t, widget("v2", `{"size":1}`)))(t).GetUID()
	for _, manifest := range []string{widget("v2", `{"size":1}`), widget("v1", `{"size":1}`), widget("v1", `{"colour":"red","size":1}`)} {
		if u := must(h.apply(t, manifest))(t); h.placed(key) != manifest || u.GetUID() != uid {
			t.Errorf("%s is placed as %s", manifest, h.placed(key))
		}
	}
	labelled := must(h.client(parse(t, widget("v2", "{}"))).Patch(t.Context(), "a", types.MergePatchType, []byte(`{"metadata":{"labels":{"colour":"a"}},"spec":{}}`), metav1.PatchOptions{}))(t)
	if got := h.placed(key); labelled.GetAPIVersion() != "example.com/v2" || !strings.HasPrefix(got, `{"apiVersion":"example.com/v1"`) {
		t.Errorf("a label through another version makes it %s", got)
	}
	must(h.client(labelled).Patch(t.Context(), "a", types.MergePatchType, []byte(`{"spec":{"colour":null}}`), metav1.PatchOptions{}))(t)
	if got := h.placed(key); !strings.HasSuffix(got, `"spec":{"size":1}}`) {
		t.Errorf("without its colour, it is placed as %s", got)
	}
	if got := h.placed("CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com"); got != string(manifests(t, widgetCRD)[0]) {
		t.Errorf("the CRD is placed as %s", got)
	}

	// The storage version changes and the old one goes, with nothing to migrate.
	must(h.apply(t, strings.NewReplacer("name: v1", "name: v3", "{name: v2", "{name: v4").Replace(widgetCRD)))(t)
	if u := must(h.client(parse(t, widget("v3", "{}"))).Get(t.Context(), "a", metav1.GetOptions{}))(t); u.GetUID() != uid || u.Object["spec"].(map[string]any)["size"] != int64(1) {
		t.Errorf("at the new storage version: %v", u)
	}

	check(t, h.client(crd).Delete(t.Context(), crd.GetName(), metav1.DeleteOptions{}))
	logged := h.logged(t, before)
	if len(logged) != 9 || logged[7].Subject != key || logged[7].Remaining != 1 {
		t.Errorf("logged %d events: %v", len(logged), logged)
	}
}

func testLargeObjects(t *testing.T, h *hub) {
	value := strings.Repeat("x", 5<<20)
	must(h.apply(t, configMap("default", "large", value)))(t)
	if !strings.Contains(h.placed("ConfigMap/default/large"), value) {
		t.Error("the placed form lacks the value")
	}
	check(t, h.CoreV1().ConfigMaps("default").Delete(t.Context(), "large", metav1.DeleteOptions{}))
}

func testEndpoints(t *testing.T, h *hub) {
	for path, want := range map[string]string{"/readyz": "ok", "/metrics": "apiserver_request_total", "/pennant/bus": "token"} {
		if body := must(h.Discovery().RESTClient().Get().AbsPath(path).DoRaw(t.Context()))(t); !bytes.Contains(body, []byte(want)) {
			t.Errorf("%s: %.200s", path, body)
		}
	}
}
