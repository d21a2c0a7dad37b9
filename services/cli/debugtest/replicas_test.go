package debugtest

import (
	"io"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/services/agent/daemon"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
)

func TestEveryAPIReplicaReadsWhileReleasesGoOn(t *testing.T) {
	t.Parallel()
	ctx, servers := t.Context(), bustest.StartCluster(t, 3)
	start := func(services ...string) fleet {
		return fleetOf(t, hubtest.StartWith(t, hub.Options{NATS: servers.URL(), Keys: servers.KeysDir, Services: services}))
	}
	start(slices.DeleteFunc(hub.Services(), func(name string) bool { return name == "api" })...)
	first, second := start("api"), start("api")
	east := first.join("east", daemon.Options{})
	first.apply(shop)
	east.awaitShop()
	east.pod("web-1-a", "web-1", 0)
	east.endlessLog("web-1-a")

	// Each replica has a watch, an endless log that is read and one that is not.
	var awaitPods []func()
	for _, f := range []fleet{first, second} {
		has(t, f.run("pods shop"), "web-1-a")
		pods := f.on("east").CoreV1().Pods("shop")
		watch := must(pods.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=web-1-b"}))(t)
		t.Cleanup(watch.Stop)
		awaitPods = append(awaitPods, func() {
			if event := <-watch.ResultChan(); event.Type != "ADDED" {
				t.Errorf("the watch gave %+v", event)
			}
		})
		must(pods.GetLogs("web-1-a", &corev1.PodLogOptions{}).Stream(ctx))(t)
		log := must(pods.GetLogs("web-1-a", &corev1.PodLogOptions{}).Stream(ctx))(t)
		must(io.CopyN(io.Discard, log, 1<<20))(t)
		go func() { _, _ = io.Copy(io.Discard, log) }() // It ends with the test.
	}

	second.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: later, namespace: shop}}`)
	eventually(t, func() error {
		_, err := east.CoreV1().ConfigMaps("shop").Get(ctx, "later", metav1.GetOptions{})
		return err
	})
	east.pod("web-1-b", "web-1", 0)
	for _, await := range awaitPods {
		await()
	}
}
