package agent_test

import (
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
