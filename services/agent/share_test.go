package agent_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedapps "k8s.io/client-go/kubernetes/typed/apps/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/agenttest"
)

func TestANewSharePassesAnIgnoreRule(t *testing.T) {
	for _, kind := range []string{"ClientSideApply", "ServerSideApply"} {
		t.Run(kind, func(t *testing.T) {
			config := member(t)
			h, deployments := agenttest.Start(t, config, "agent"), typedapps.NewForConfigOrDie(config).Deployments("default")
			release := func(replicas int, divided bool, image string, want int32) {
				t.Helper()
				share := ""
				if divided {
					share = fmt.Sprintf(`%s: "%d"`, events.ShareAnnotation, replicas)
				}
				h.Assign("p", "{type: "+kind+", ignoreRules: [{group: apps, kind: Deployment, paths: [/spec/replicas]}]}", fmt.Sprintf(
					`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: default, annotations: {%s}},
 spec: {replicas: %d, template: {spec: {containers: [{name: app, image: %s}]}}}}`, share, replicas, image))
				h.Await("p", events.PhaseApplied)
				live, err := deployments.Get(t.Context(), "web", metav1.GetOptions{})
				if err != nil {
					t.Fatal(err)
				}
				if *live.Spec.Replicas != want {
					t.Errorf("a release of %d left %d replicas, want %d", replicas, *live.Spec.Replicas, want)
				}
			}
			release(4, true, "one", 4)
			if _, err := deployments.Patch(t.Context(), "web", types.MergePatchType, []byte(`{"spec":{"replicas":5}}`), metav1.PatchOptions{FieldManager: "scaler"}); err != nil {
				t.Fatal(err)
			}
			release(4, true, "two", 5)
			release(6, true, "two", 6)
			release(3, true, "two", 3)
			release(12, false, "two", 12)
			release(20, false, "two", 12)
		})
	}
}
