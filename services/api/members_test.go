package api_test

import (
	"context"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
)

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		t.Fatal("never saw", what)
	}
}

func TestWhatAMemberReportsIsServed(t *testing.T) {
	whole := hubtest.Start(t)
	ctx, config := t.Context(), whole.Config
	h := &hub{Clientset: kubernetes.NewForConfigOrDie(config), dynamic: dynamic.NewForConfigOrDie(config)}
	east := must(h.apply(t, `{apiVersion: cluster.kubernetes-fleet.io/v1, kind: MemberCluster, metadata: {name: east},
 spec: {identity: {kind: User, name: a}, heartbeatPeriodSeconds: 1}}`))(t)
	member := simulated.New(simulated.Options{Outcome: func(events.Assignment) events.Outcome {
		return events.Outcome{Phase: events.PhaseAvailable, Statuses: []events.ObjectStatus{{Key: "Deployment.apps/default/web", Status: []byte(`{"readyReplicas":3}`)}}}
	}})
	check(t, member.Start(ctx, config, "east", nil))

	must(h.apply(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: default}}`))(t)
	must(h.apply(t, `{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ResourcePlacement, metadata: {name: web, namespace: default}, spec: {
 resourceSelectors: [{group: apps, version: v1, kind: Deployment, name: web}], policy: {placementType: PickFixed, clusterNames: [east]},
 strategy: {reportBackStrategy: {type: Mirror, destination: OriginalResource}}}}`))(t)
	deployments := h.AppsV1().Deployments("default")
	eventually(t, "the mirrored status", func() bool {
		return must(deployments.Get(ctx, "web", metav1.GetOptions{}))(t).Status.ReadyReplicas == 3
	})
	// The resourceVersion cannot tell, since it also moves with the status.
	before, _ := whole.Runner.Object("Deployment.apps/default/web")
	must(deployments.Update(ctx, must(deployments.Get(ctx, "web", metav1.GetOptions{}))(t), metav1.UpdateOptions{}))(t)
	if after, _ := whole.Runner.Object("Deployment.apps/default/web"); before == 0 || after != before {
		t.Error("writing the mirrored status back changed the object")
	}

	heard := map[any]bool{}
	eventually(t, "the last heartbeat move on", func() bool {
		agents, _, _ := unstructured.NestedSlice(must(h.client(east).Get(ctx, "east", metav1.GetOptions{}))(t).Object, "status", "agentStatus")
		heard[agents[0].(map[string]any)["lastReceivedHeartbeat"]] = true
		return len(heard) == 3
	})
}
