package health

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

var (
	start = time.Date(2030, time.January, 7, 9, 0, 0, 0, time.UTC)
	web   = events.NewKey("apps", "Deployment", "shop", "web")
)

// sighting returns a pod of the Deployment web, as a watch gives it.
func sighting(t *testing.T, name, status string) kube.Item {
	t.Helper()
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, `{metadata: {name: %s, namespace: shop, uid: %[1]s, labels: {pod-template-hash: 5f6d},
 ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5f6d, uid: rs, controller: true}]}, status: {%s}}`, name, status))
	var obj struct{ Metadata kube.Meta }
	if err == nil {
		err = json.Unmarshal(data, &obj)
	}
	if err != nil {
		t.Fatal(err)
	}
	return kube.Item{Meta: obj.Metadata, Key: kube.Pods.Key("shop", name), JSON: data}
}

func listedPods() *Pods {
	pods := NewPods(func(events.Key) {})
	pods.Handler().Listed(nil, nil)
	return pods
}

const ready = `conditions: [{type: Ready, status: "True"}], `

// crashed is the status of a container that ran for ten seconds and exited with code 3.
func crashed(restarts int, state string) string {
	return fmt.Sprintf(`containerStatuses: [{name: app, restartCount: %d, state: {%s}, lastState: {terminated:
 {exitCode: 3, reason: Error, message: the password is hunter2, startedAt: "2030-01-07T08:00:00Z", finishedAt: "2030-01-07T08:00:10Z"}}}]`, restarts, state)
}

const running = `running: {startedAt: "2030-01-07T08:00:11Z"}`

func TestOnlyUnwellPodsAreKept(t *testing.T) {
	pods := listedPods()
	for i := range 100 {
		pods.see(sighting(t, fmt.Sprint("web-5f6d-", i), "phase: Pending"), start)
	}
	if got := len(pods.of(t.Context(), web)); got != 100 {
		t.Fatalf("the Deployment has %d starting pods", got)
	}
	for i := range 98 {
		pods.see(sighting(t, fmt.Sprint("web-5f6d-", i), ready), start)
	}
	pods.see(sighting(t, "web-5f6d-98", "phase: Failed, reason: Evicted"), start)
	pods.Handler().Listed(map[events.Key]bool{}, nil)
	if len(pods.workloads)+len(pods.byWorkload) > 0 {
		t.Errorf("%v is still kept", pods.workloads)
	}
}

func TestACrashLoopIsOneTroubleThatOutlastsItsRuns(t *testing.T) {
	pods := listedPods()
	see := func(second time.Duration, status string) trouble {
		pods.see(sighting(t, "web-5f6d-a", status), start.Add(second*time.Second))
		return pods.of(t.Context(), web)[0].trouble
	}
	// The node's clock is an hour behind, and the watch never shows the container stopped.
	first := see(10, ready+crashed(1, running))
	if first.what != "container app exited with code 3 (Error)" || first.detail != "" || first.after != 0 || first.until != start.Add(20*time.Second) {
		t.Fatalf("one restart gives %+v", first)
	}
	see(19, crashed(1, "waiting: {reason: CrashLoopBackOff}"))
	if again := see(30, ready+crashed(2, running)); !again.goesOn(start.Add(55*time.Second)) || again.goesOn(start.Add(61*time.Second)) {
		t.Errorf("the second restart gives %+v", again)
	}
	if loop := see(40, crashed(2, "waiting: {reason: CrashLoopBackOff}")); loop.what != first.what || loop.since != first.since || loop.after != lasting {
		t.Errorf("the third crash gives %+v", loop)
	}
}

func TestAnOldRestartIsNoTrouble(t *testing.T) {
	pods, item := listedPods(), sighting(t, "web-5f6d-a", ready+crashed(5, running))
	item.Listed = true
	pods.see(item, start)
	if got := pods.of(t.Context(), web)[0].trouble; got.goesOn(start) {
		t.Errorf("got %+v", got)
	}
}

func TestAMessageStaysTheSameWhileItsCauseDoes(t *testing.T) {
	pods, said := listedPods(), map[string]bool{}
	for i, waiting := range []string{
		`ErrImagePull, message: "read tcp 10.0.0.1:4711->10.0.0.9:443: reset, in web-5f6d-a"`,
		`ImagePullBackOff, message: Back-off pulling image`,
		`ErrImagePull, message: "read tcp 10.0.0.1:4712->10.0.0.9:443: reset, in web-5f6d-a"`,
	} {
		pods.see(sighting(t, "web-5f6d-a", "containerStatuses: [{name: app, image: shop, state: {waiting: {reason: "+waiting+"}}}]"), start.Add(time.Duration(i)*time.Minute))
		got := pods.of(t.Context(), web)[0].trouble
		said[fmt.Sprint(got.what, got.detail, got.since)] = true
		if !strings.Contains(got.detail, "reset") || strings.Contains(got.detail, "web-5f6d-a") {
			t.Errorf("the detail is %q", got.detail)
		}
	}
	if len(said) != 1 {
		t.Errorf("one cause was told as %v", said)
	}
}

func TestACustomObjectHasThePodsOfItsWorkloads(t *testing.T) {
	database, woken := events.NewKey("example.com", "Database", "shop", "main"), map[events.Key]bool{}
	pods := NewPods(func(key events.Key) { woken[key] = true })
	pods.Handler().Listed(nil, nil)
	owners := pods.ownerHandler(operatedKinds[0])
	owners.Item(kube.Item{Key: web, Meta: kube.Meta{Namespace: "shop", OwnerReferences: []metav1.OwnerReference{
		{APIVersion: "example.com/v1", Kind: "Database", Name: "main", Controller: new(true)},
	}}})
	pods.see(sighting(t, "web-5f6d-a", ready+crashed(1, running)), start)
	if !woken[database] || len(pods.of(t.Context(), database)) != 1 {
		t.Errorf("a restart woke %v", woken)
	}
	owners.Listed(map[events.Key]bool{}, nil)
	if len(pods.of(t.Context(), database))+len(pods.operated)+len(pods.operators) > 0 {
		t.Errorf("the owner of a deleted workload is kept: %v", pods.operated)
	}
}
