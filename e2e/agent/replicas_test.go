package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
)

func TestReplicasStayForAScalerThatHasMadeNoAutoscalerYet(t *testing.T) {
	m := start(t)
	m.assign("", crd(anySchema), deployment("replicas: 5,", "image: one"))
	m.Await("p", events.PhaseApplied, "Deployment.apps")
	m.assign("", crd(anySchema), deployment("", "image: two"), widget("{scaleTargetRef: {name: web}}"))
	m.await(deployments+"web", "/spec/template/spec/containers/0/image", "two")
	m.patch(deployments+"web", "kubectl-edit", "spec: {template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: edited}]}}}")
	m.await(deployments+"web", "/spec/template/spec/containers/0/image", "two")
	m.expect(deployments+"web", "/spec/replicas", "5")
}

func TestAShareGoesToZeroAndLeavesItUnderAnAutoscaler(t *testing.T) {
	m := start(t)
	m.post("/apis/autoscaling/v2/namespaces/NS/horizontalpodautoscalers/", "someone", object("autoscaling/v2", "HorizontalPodAutoscaler", "web",
		"spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}"))
	share := func(n string) string {
		return strings.Replace(deployment("replicas: "+n+",", "image: one"), "name: web", fmt.Sprintf("name: web, annotations: {%s: %q}", events.ShareAnnotation, n), 1)
	}
	const strategy = "type: ServerSideApply"
	m.appliedWith(strategy, share("2"))
	m.patch(deployments+"web/scale", "kube-controller-manager", "spec: {replicas: 5}")
	m.appliedWith(strategy, share("0"))
	m.expect(deployments+"web", "/spec/replicas", "0")
	m.appliedWith(strategy, deployment("", "image: one"))
	m.expect(deployments+"web", "/spec/replicas", "1")
}
