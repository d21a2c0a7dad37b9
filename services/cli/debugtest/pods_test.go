package debugtest

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/daemon"
	"github.com/pennant-fleet/pennant/services/api/pods"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

func TestPodsAndLogsAcrossClusters(t *testing.T) {
	t.Parallel()
	f := fleetOf(t, hubtest.Start(t))
	east, west := f.join("east", daemon.Options{}), f.join("west", daemon.Options{})
	f.join("closed", daemon.Options{RefuseReads: true})
	f.apply(shop)
	east.awaitShop()
	west.awaitShop()
	east.pod("web-1-well", "web-1", 0)
	east.pod("stranger", "other-1", 5)
	crashing := west.pod("web-1-sick", "web-1", 2)
	west.warn(corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Name: crashing.Name, UID: crashing.UID}, "BackOff", "backing\noff")
	west.warn(corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Name: crashing.Name, UID: "earlier"}, "Stale", "of an earlier pod")
	east.warn(corev1.ObjectReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-1"}, "FailedCreate", "exceeded quota")
	east.warn(corev1.ObjectReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "other-1"}, "Foreign", "not the placement's")
	east.log("web-1-well", true, "listening", "", "\x1b[2Jwiped\tscreen")
	west.log("web-1-sick", false, "no database")

	const refusal = "warning: closed: its agent runs with --refuse-reads\n"
	same := func(line, want string) {
		t.Helper()
		got := regexp.MustCompile(` +`).ReplaceAllString(regexp.MustCompile(`\b\d+[sm]\w*`).ReplaceAllString(f.run(line), "AGE"), " ")
		if got != want {
			t.Errorf("pennant %s printed:\n%s\nwant:\n%s", line, got, want)
		}
	}
	same("pods shop", `CLUSTER NAMESPACE POD READY STATUS RESTARTS AGE
west shop web-1-sick 0/1 CrashLoopBackOff 2 AGE
east shop web-1-well 1/1 Running 0 AGE

CLUSTER OBJECT LAST SEEN REASON MESSAGE
west Pod/web-1-sick - - container app last exited with code 3 (Error)
west Pod/web-1-sick AGE BackOff backing\noff
east ReplicaSet/web-1 AGE FailedCreate exceeded quota
`+refusal)
	same("pods shop --logs", refusal+`[west/web-1-sick/app] no database
[east/web-1-well/app] listening
[east/web-1-well/app] `+`
[east/web-1-well/app] \x1b[2Jwiped	screen
`)
	same("pods shop --logs --previous --timestamps --cluster west", "[west/web-1-sick/app] 2026-01-01T00:00:00.000Z no database\n")
	same("pods shop --logs --previous --cluster east", "no container has failed or restarted, so none has a previous log\n")

	var listing pods.Listing
	if err := json.Unmarshal([]byte(f.run("pods shop --cluster west -o json")), &listing); err != nil || listing.Pods[0].Owner != "Deployment.apps/shop/web" {
		t.Errorf("the listing is %+v (%v)", listing, err)
	}
	for line, want := range map[string]string{
		"pods shp":                   `did you mean "shop"?`,
		"pods shop --cluster est":    `did you mean "east"?`,
		"pods shop --cluster closed": "no cluster's pods could be listed",
		"pods shop --follow":         "--follow needs --logs",
		"pods shop --logs -c ap":     `no pod has a container named "ap"; there are app`,
		"kubeconfig est --out -":     `no cluster named "est"; did you mean "east"?`,
		"kubeconfig ../east --out -": "is not a cluster's name",
		"kubeconfig closed --out -":  "cluster closed: its agent runs with --refuse-reads",
	} {
		has(t, f.exits(1, line), want)
	}

	// A follower takes up a container's next run and a new pod, and repeats no line.
	followed := f.start("pods shop --logs --follow")
	eventually(t, func() error { return lacking(followed.String(), "no database", "listening") })
	west.log("web-1-sick", false, "no database", "still no database")
	west.crash(crashing, 3)
	east.log("web-1-new", true, "hello")
	east.pod("web-1-new", "web-1", 0)
	eventually(t, func() error { return lacking(followed.String(), "still no database", "[east/web-1-new/app] hello") })
	for _, once := range []string{"] no database", "listening", refusal} {
		if n := strings.Count(followed.String(), once); n != 1 {
			t.Errorf("%q came %d times:\n%s", once, n, followed)
		}
	}

	crashing.ResourceVersion, crashing.Status.ContainerStatuses[0].State = "", corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	must(west.CoreV1().Pods("shop").UpdateStatus(t.Context(), crashing, metav1.UpdateOptions{}))(t)
	has(t, f.run("pods shop --logs --previous"), "] earlier no database")

	eventually(t, func() error {
		return lacking(f.run("log --type members.read"), "events in shop", "pods in shop")
	})

	west.stopAgent()
	eventually(t, func() error {
		return lacking(f.run("pods shop"), "web-1-well", "warning: west: its agent is not connected")
	})
	f.observe("west", events.Facts{Healthy: true, Agent: "v0.1.0"})
	has(t, f.run("pods shop"), "warning: west: its agent is v0.1.0, and reading pods and logs needs v0.2.0 or later")
}

// observe records facts as if a cluster's agent had reported them.
func (f fleet) observe(cluster string, facts events.Facts) {
	must(f.hub.Runner.Writer("members").Write(f.t.Context(), func(*state.State) ([]*events.Event, error) {
		return []*events.Event{{Data: &events.ClustersObserved{Clusters: []events.Observation{{Name: cluster, Facts: facts}}}}}, nil
	}))(f.t)
}
