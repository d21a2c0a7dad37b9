package api_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
)

type publisher struct {
	*hub
	conn *events.Conn
}

func (h *hub) publisher(t testing.TB, name string) publisher {
	conn := must(events.Dial(t.Context(), h.config(t, name)))(t)
	t.Cleanup(conn.Close)
	return publisher{h, conn}
}

func (p publisher) ask(t testing.TB, msg *nats.Msg) (*events.Answer, *nats.Msg) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	reply := must(p.conn.Ask(ctx, msg))(t)
	return must(events.FromMessage(reply.Header, reply.Data))(t).Data.(*events.Answer), reply
}

func (p publisher) send(t testing.TB, id string, data events.Data) *events.Answer {
	t.Helper()
	e := &events.Event{ID: id, Source: "test", Data: data}
	check(t, e.Encode())
	answer, _ := p.ask(t, e.Message(""))
	return answer
}

func (p publisher) publish(t testing.TB, docs ...string) *events.Answer {
	t.Helper()
	return p.send(t, rand.Text(), &events.Apply{Objects: manifests(t, docs...)})
}

func expectActions(t *testing.T, answer *events.Answer, want ...events.Action) {
	t.Helper()
	check(t, answer.Err())
	var got []events.Action
	for _, result := range answer.Results {
		got = append(got, result.Action)
	}
	if !slices.Equal(got, want) {
		t.Errorf("actions %v, want %v", got, want)
	}
}

func TestPublish(t *testing.T) {
	p := startHub(t).publisher(t, "admin")
	for name, test := range map[string]func(*testing.T, publisher){
		"one commit in any order": testOneCommit, "all or nothing": testAllOrNothing, "same id": testSameID,
		"CRDs first": testDefinitionsFirst, "structured mode": testStructured, "after kubectl": testAfterKubectl,
		"stage": testStage, "any text": testAnyText, "contended": testContended, "authorization": testPublishAuthorization,
		"same id, no change": testSameIDUnchanged, "odd definitions": testOddDefinitions, "large": testLargeBatch,
	} {
		t.Run(name, func(t *testing.T) { test(t, p) })
	}
}

func testOneCommit(t *testing.T, p publisher) {
	docs := []string{configMap("shop", "a", "1"), crp("shop", "shop"), namespace("shop"), namespace("shop")}
	before := p.seq()
	answer := p.publish(t, docs...)
	expectActions(t, answer, events.Created, events.Created, events.Created, events.Created)
	logged := p.logged(t, before)
	if len(logged) != 3 || logged[0].Subject != "Namespace/shop" || logged[0].Remaining != 2 || logged[0].Author != "admin" || answer.Seq != logged[2].Seq {
		t.Fatalf("answer %+v, logged %v", answer, logged)
	}

	again := p.publish(t, docs...)
	expectActions(t, again, events.Unchanged, events.Unchanged, events.Unchanged, events.Unchanged)
	if again.Seq != answer.Seq || p.seq() != answer.Seq {
		t.Errorf("an unchanged batch answered %d and moved the log to %d from %d", again.Seq, p.seq(), answer.Seq)
	}

	must(p.apply(t, configMap("shop", "b", "")))(t)
	remove := &events.Delete{Objects: manifests(t, namespace("shop"), docs[0], configMap("shop", "never", ""))}
	if refused := p.send(t, rand.Text(), remove); len(refused.Errors) != 1 || refused.Errors[0].Code != http.StatusNotFound {
		t.Errorf("deleting what does not exist: %+v", refused)
	}
	remove.IgnoreNotFound = true
	expectActions(t, p.send(t, rand.Text(), remove), events.Deleted, events.Deleted, events.Absent)
	if left := must(p.CoreV1().ConfigMaps("shop").List(t.Context(), metav1.ListOptions{}))(t); len(left.Items) > 0 {
		t.Errorf("left %v", left.Items)
	}
}

func testAllOrNothing(t *testing.T, p publisher) {
	before := p.seq()
	for _, tc := range []struct{ manifest, field, message string }{
		{configMap("default", "Bad_Name", ""), "metadata.name", "RFC 1123"},
		{configMap("default", "../secrets/a", ""), "metadata.name", "may not contain '/'"},
		{configMap("missing", "a", ""), "", `"missing" not found`},
		{configMap("default", "good", "other"), "", "two different manifests"},
		{`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, date: {}}`, "date", "not declared"},
		{`{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: many}}`, "spec.replicas", "expected numeric"},
		{`{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {port: 8080}}`, "data.port", "expected string; put a number, true or false in quotes"},
		{`{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: "hunter2\nhunter2"}`, "stringData", "expected map"},
		{`{apiVersion: v1, kind: Gadget, metadata: {name: a}}`, "", "does not serve the kind Gadget"},
		{`{apiVersion: v1, kind: ConfigMap}`, "metadata.name", "Required"},
		{`[]`, "", "not a JSON object"},
		{strings.Replace(crp("a", "a"), "spec: {", "spec: {revisionHistoryLimit: 0, ", 1), "spec.revisionHistoryLimit", "greater than or equal to 1"},
	} {
		answer := p.publish(t, configMap("default", "good", ""), tc.manifest)
		if len(answer.Errors) == 0 {
			t.Fatalf("%s was accepted", tc.manifest)
		}
		if e := answer.Errors[0]; e.Index == nil || *e.Index != 1 || e.Field != tc.field || !strings.Contains(e.Message, tc.message) || e.Code >= 500 {
			t.Errorf("%s: %+v", tc.manifest, answer.Errors)
		}
		if text := fmt.Sprint(answer.Errors); strings.Contains(text, "hunter2") || strings.Contains(text, "got &") {
			t.Errorf("the refusal dumps a value: %s", text)
		}
	}
	expectActions(t, p.send(t, rand.Text(), &events.Apply{Objects: manifests(t, configMap("", "dry", "")), DryRun: true}), events.Created)
	if p.seq() != before {
		t.Errorf("logged %v", p.logged(t, before))
	}
}

func testSameID(t *testing.T, p publisher) {
	request := &events.Apply{Objects: manifests(t, configMap("default", "once", "published"))}
	first := p.send(t, "once", request)
	must(p.apply(t, configMap("default", "once", "edited since")))(t)
	before := p.seq()

	// A replica that has only the log knows the id too.
	p = startReplica(t, p.bus, p.keys).publisher(t, "admin")
	for range 8 {
		if again := p.send(t, "once", request); !again.Duplicate || again.Seq != first.Seq || p.seq() != before {
			t.Fatalf("first %+v, again %+v", first, again)
		}
	}
	expectActions(t, p.publisher(t, "guest").send(t, "once", request), events.Configured)
}

func testSameIDUnchanged(t *testing.T, p publisher) {
	request := &events.Apply{Objects: manifests(t, configMap("default", "idle", "published"))}
	check(t, p.send(t, rand.Text(), request).Err())
	first := p.send(t, "idle", request)
	expectActions(t, first, events.Unchanged)
	must(p.apply(t, configMap("default", "idle", "edited since")))(t)
	if again := p.send(t, "idle", request); !again.Duplicate || again.Seq != first.Seq || !strings.Contains(p.placed("ConfigMap/default/idle"), "edited since") {
		t.Errorf("first %+v, again %+v", first, again)
	}
}

func testOddDefinitions(t *testing.T, p publisher) {
	before := p.seq()
	ofItself := strings.NewReplacer("example.com", "apiextensions.k8s.io", "kind: Widget", "kind: CustomResourceDefinition").Replace(widgetCRD)
	if answer := p.publish(t, ofItself); answer.Err() == nil {
		t.Errorf("a CRD of CRDs: %+v", answer)
	}
	answer := p.publish(t, strings.ReplaceAll(widgetCRD, "example.com", "example.org"), `{apiVersion: example.org/v1, kind: Widget, metadata: {name: a, labels: {a: 1}}}`)
	if !strings.Contains(fmt.Sprint(answer.Err()), "metadata") || p.seq() != before {
		t.Errorf("a label that is a number: %+v", answer)
	}
}

func testLargeBatch(t *testing.T, p publisher) {
	var properties strings.Builder
	for i := range 900 {
		fmt.Fprintf(&properties, "p%d: {type: string, description: %s}, ", i, kilobyte)
	}
	crd := strings.NewReplacer("example.com", "example.net", "size: {", properties.String()+"size: {", "  - {name: v2", "#").Replace(widgetCRD)
	request := &events.Apply{Objects: manifests(t, crd, namespace("large"))}
	for i := range 5000 {
		request.Objects = append(request.Objects, fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"c%d","namespace":"large"}}`, i))
	}
	before := p.seq()
	check(t, p.send(t, rand.Text(), request).Err())
	if logged := p.logged(t, before); len(logged) != 5002 || logged[0].Remaining != 5001 {
		t.Errorf("logged %d events", len(logged))
	}
	if got := p.placed("CustomResourceDefinition.apiextensions.k8s.io/widgets.example.net"); len(got) < 900_000 || got != string(request.Objects[0]) {
		t.Errorf("the CRD is placed as %.300s", got)
	}
	check(t, p.CoreV1().Namespaces().Delete(t.Context(), "large", metav1.DeleteOptions{}))
}

func TestOnThreeNATSServers(t *testing.T) {
	servers := bustest.StartCluster(t, 3)
	var replicas []*hub
	for range 2 {
		b := servers.Open(t)
		check(t, b.Admit(nil, bustest.AnyUser))
		replicas = append(replicas, startReplica(t, b, servers.Keys))
	}
	testSameIDUnchanged(t, replicas[0].publisher(t, "admin"))
	must(replicas[0].apply(t, `{apiVersion: v1, kind: Secret, metadata: {name: shared, namespace: default}}`))(t)
	const n = 16
	var writers sync.WaitGroup
	for i := range n {
		writers.Go(func() {
			patch := fmt.Appendf(nil, `{"stringData":{"k%d":"%[1]d"}}`, i)
			if _, err := replicas[i%2].CoreV1().Secrets("default").Patch(t.Context(), "shared", types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	for _, h := range replicas {
		if data := must(h.CoreV1().Secrets("default").Get(t.Context(), "shared", metav1.GetOptions{}))(t).Data; len(data) != n || string(data["k7"]) != "7" {
			t.Errorf("%d patches left %q", n, data)
		}
	}
}

func testDefinitionsFirst(t *testing.T, p publisher) {
	widget := func(size int) string {
		return fmt.Sprintf(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: {size: %d}}`, size)
	}
	before := p.seq()
	if answer := p.publish(t, widget(1), widgetCRD, configMap("missing", "a", "")); answer.Err() == nil || p.seq() != before {
		t.Errorf("a batch with a bad ConfigMap committed its CRD: %+v", answer)
	}
	answer := p.publish(t, widget(1), widgetCRD)
	expectActions(t, answer, events.Created, events.Created)
	if answer.DefinitionsSeq != before+1 {
		t.Errorf("answer %+v", answer)
	}
	answer = p.publish(t, widget(10), strings.Replace(widgetCRD, "maximum: 9", "maximum: 8", 1))
	if answer.DefinitionsSeq == 0 || !strings.Contains(fmt.Sprint(answer.Err()), "spec.size") {
		t.Errorf("answer %+v", answer)
	}
}

func testStructured(t *testing.T, p publisher) {
	envelope := func(eventType, data string) *nats.Msg {
		return &nats.Msg{Header: nats.Header{"Content-Type": {"application/cloudevents+json"}},
			Data: fmt.Appendf(nil, `{"specversion":"1.0","id":%q,"source":"ci","type":%q,"datacontenttype":"application/json","data":%s}`, rand.Text(), eventType, data)}
	}
	objects := `"objects":[` + string(manifests(t, configMap("default", "structured", ""))[0]) + `]`
	for msg, want := range map[*nats.Msg]string{
		envelope("dev.pennant.apply.v1", `{"dry_run":true,`+objects+`}`):                `unknown field "dry_run"`,
		envelope("dev.pennant.apply.v1", `{}`):                                          `no "objects"`,
		envelope("dev.pennant.object.deleted.v1", `{"key":"Namespace/default"}`):        "type must be",
		envelope("com.example.other", `{}`):                                             "type must be",
		{Header: nats.Header{"Content-Type": {"text/plain"}}, Data: []byte("not JSON")}: "not a CloudEvent",
	} {
		if answer, _ := p.ask(t, msg); !strings.Contains(fmt.Sprint(answer.Err()), want) {
			t.Errorf("%s: %v", msg.Data, answer.Err())
		}
	}
	answer, reply := p.ask(t, envelope("dev.pennant.apply.v1", `{`+objects+`}`))
	expectActions(t, answer, events.Created)
	if reply.Header.Get("Content-Type") != "application/cloudevents+json" {
		t.Errorf("answered with %v", reply.Header)
	}
}

func testAfterKubectl(t *testing.T, p publisher) {
	both := parse(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: mixed, namespace: default,
 annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}}, data: {k: "1", dropped: "2"}}`)
	must(p.client(both).Create(t.Context(), both, metav1.CreateOptions{FieldManager: "kubectl-client-side-apply"}))(t)
	expectActions(t, p.publish(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: mixed, uid: exported, resourceVersion: "7"}, data: {k: "1", dropped: "2"}}`), events.Unchanged)
	expectActions(t, p.publish(t, configMap("default", "mixed", "1")), events.Configured)
	if got := p.placed("ConfigMap/default/mixed"); strings.Contains(got, "dropped") {
		t.Errorf("placed as %s", got)
	}
}

func testStage(t *testing.T, p publisher) {
	before := p.seq()
	commit, answer := p.service.Stage(t.Context(), &user.DefaultInfo{Name: "admin"}, &events.Apply{Objects: manifests(t,
		`{apiVersion: example.com/v1, kind: Gizmo, metadata: {name: a, namespace: staged}}`, namespace("staged"),
		strings.NewReplacer("widget", "gizmo", "Widget", "Gizmo").Replace(widgetCRD),
		`{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: staged}, stringData: {k: v}}`)})
	expectActions(t, answer, events.Created, events.Created, events.Created, events.Created)
	if len(commit) != 4 || p.seq() != before || len(events.SealedRefs(commit[3].Data.(*events.ObjectApplied).Object)) != 1 {
		t.Errorf("staged %v, and the log went from %d to %d", commit, before, p.seq())
	}
}

func testAnyText(t *testing.T, p publisher) {
	odd := rapid.RuneFrom([]rune{0, 0x7f, 0x85, 0xa0, 0x2028, 0xfeff, 0xffff, '"', '\\', '/', ' ', '\n', '\t', '#', '<', '😀'})
	rapid.Check(t, func(r *rapid.T) {
		value := rapid.StringOf(rapid.OneOf(odd, rapid.Rune())).Draw(r, "value")
		doc := fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"text"},"data":{"k":%s}}`, must(json.Marshal(value))(r))
		commit, answer := p.service.Stage(t.Context(), &user.DefaultInfo{Name: "admin"}, &events.Apply{Objects: []json.RawMessage{doc}})
		check(r, answer.Err())
		var placed struct{ Data map[string]string }
		check(r, json.Unmarshal(commit[0].Data.(*events.ObjectApplied).Placed[0].Body, &placed))
		if placed.Data["k"] != value {
			r.Fatalf("%q became %q", value, placed.Data["k"])
		}
	})
}

// Batches that race write both of their objects or neither.
func testContended(t *testing.T, p publisher) {
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() {
			if err := p.publish(t, configMap("default", "left", fmt.Sprint(i)), configMap("default", "right", fmt.Sprint(i))).Err(); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if left, right := p.placed("ConfigMap/default/left"), p.placed("ConfigMap/default/right"); strings.Replace(left, "left", "right", 1) != right {
		t.Errorf("%s\n%s", left, right)
	}
}

func testPublishAuthorization(t *testing.T, p publisher) {
	guest, before := p.publisher(t, "guest"), p.seq()
	answer := guest.publish(t, configMap("default", "allowed", ""), namespace("forbidden"))
	if len(answer.Errors) != 1 || answer.Errors[0].Code != http.StatusForbidden || p.seq() != before {
		t.Errorf("answer %+v", answer)
	}
	unsigned := must(guest.conn.Request(events.PublishSubject("guest"), []byte("{}"), time.Minute))(t)
	if answer := must(events.FromMessage(unsigned.Header, unsigned.Data))(t).Data.(*events.Answer); answer.Errors[0].Code != http.StatusUnauthorized {
		t.Errorf("without a credential: %+v", answer)
	}
}
