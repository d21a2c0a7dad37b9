package health_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/agent/health"
)

func TestJudgeBy(t *testing.T) {
	const (
		custom  = "apiVersion: example.com/v1, kind: Widget, metadata: {generation: 2}"
		ruled   = "apiVersion: example.com/v1, kind: Ruled, metadata: {generation: 2}"
		job     = "apiVersion: batch/v1, kind: Job"
		service = "apiVersion: v1, kind: Service"
	)
	const digits = "[0,1,2,3,4,5,6,7,8,9]"
	endless := "true"
	for range 9 {
		endless = digits + ".all(x, " + endless + ")"
	}
	rules := []placement.HealthRule{
		{Group: "example.com", Kind: "Ruled", Available: "object.status.up", Failed: "object.status.broken"},
		{Group: "example.com", Kind: "Costly", Available: endless},
	}
	for text, want := range map[string]health.State{
		"apiVersion: v1, kind: Namespace":          health.Available,
		"apiVersion: example.com/v1, kind: Role":   health.Untracked,
		"apiVersion: example.com/v1, kind: Costly": health.Starting,

		custom:                          health.Untracked,
		custom + ", status: {phase: x}": health.Untracked,
		custom + ", status: {observedGeneration: 2}":                                              health.Available,
		custom + ", status: {observedGeneration: 1}":                                              health.Starting,
		custom + `, status: {conditions: [{type: Ready, status: "True"}]}`:                        health.Available,
		custom + `, status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`: health.Starting,
		custom + `, status: {conditions: [{type: Available, status: "False"}]}`:                   health.Starting,
		custom + `, status: {conditions: [{type: Stalled, status: "True"}]}`:                      health.Failed,
		custom + ", status: {conditions: 3}":                                                      health.Starting,

		ruled:                           health.Starting,
		ruled + ", status: {up: true}":  health.Available,
		ruled + ", status: {up: maybe}": health.Starting,
		ruled + ", status: {up: true, broken: true}":          health.Failed,
		ruled + ", status: {up: true, observedGeneration: 1}": health.Starting,

		job + ", status: {startTime: now, active: 1}":                      health.Starting,
		job + ", spec: {suspend: true}":                                    health.Available,
		job + `, status: {conditions: [{type: Complete, status: "True"}]}`: health.Available,
		job + `, status: {conditions: [{type: Failed, status: "True"}]}`:   health.Failed,

		service + ", spec: {type: ExternalName}":                                                             health.Untracked,
		service + ", spec: {type: LoadBalancer, clusterIP: x}":                                               health.Starting,
		service + ", spec: {type: LoadBalancer, clusterIP: x}, status: {loadBalancer: {ingress: [{ip: x}]}}": health.Available,
	} {
		var obj unstructured.Unstructured
		if err := yaml.Unmarshal([]byte("{"+text+"}"), &obj); err != nil {
			t.Fatal(err)
		}
		if got := health.JudgeBy(rules, &obj); got.State != want {
			t.Errorf("%s: got %+v, want state %d", text, got, want)
		}
	}
}
