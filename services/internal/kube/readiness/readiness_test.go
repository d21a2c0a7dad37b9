package readiness_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/kube/readiness"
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
		{Group: "example.com", Kind: "Dated", Available: "object.status.seen == object.metadata.generation"},
		{Group: "example.com", Kind: "Costly", Available: endless},
	}
	for text, want := range map[string]readiness.State{
		"apiVersion: v1, kind: Namespace":          readiness.Available,
		"apiVersion: example.com/v1, kind: Role":   readiness.Untracked,
		"apiVersion: example.com/v1, kind: Costly": readiness.Starting,

		custom:                          readiness.Untracked,
		custom + ", status: {phase: x}": readiness.Untracked,
		custom + ", status: {observedGeneration: 2}":                                              readiness.Available,
		custom + ", status: {observedGeneration: 1}":                                              readiness.Starting,
		custom + `, status: {conditions: [{type: Ready, status: "True"}]}`:                        readiness.Untracked,
		custom + `, status: {conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`: readiness.Starting,
		custom + `, status: {conditions: [{type: Available, status: "False"}]}`:                   readiness.Starting,
		custom + `, status: {conditions: [{type: Stalled, status: "True"}]}`:                      readiness.Failed,
		custom + ", status: {conditions: 3}":                                                      readiness.Untracked,

		ruled:                          readiness.Starting,
		ruled + ", status: {up: true}": readiness.Untracked,
		ruled + ", status: {up: true, observedGeneration: 2}":                                    readiness.Available,
		"apiVersion: example.com/v1, kind: Ruled, metadata: {generation: 1}, status: {up: true}": readiness.Available,
		"apiVersion: example.com/v1, kind: Dated, metadata: {generation: 2}, status: {seen: 2}":  readiness.Available,
		"apiVersion: example.com/v1, kind: Dated, metadata: {generation: 2}, status: {seen: 1}":  readiness.Starting,
		ruled + ", status: {up: maybe}":                                                          readiness.Starting,
		ruled + ", status: {up: true, broken: true}":                                             readiness.Failed,
		ruled + ", status: {up: true, observedGeneration: 1}":                                    readiness.Starting,

		job + ", status: {startTime: now, active: 1}":                      readiness.Starting,
		job + ", spec: {suspend: true}":                                    readiness.Available,
		job + `, status: {conditions: [{type: Complete, status: "True"}]}`: readiness.Available,
		job + `, status: {conditions: [{type: Failed, status: "True"}]}`:   readiness.Failed,

		service + ", spec: {type: ExternalName}":                                                             readiness.Untracked,
		service + ", spec: {type: LoadBalancer, clusterIP: x}":                                               readiness.Starting,
		service + ", spec: {type: LoadBalancer, clusterIP: x}, status: {loadBalancer: {ingress: [{ip: x}]}}": readiness.Available,
	} {
		var obj unstructured.Unstructured
		if err := yaml.Unmarshal([]byte("{"+text+"}"), &obj); err != nil {
			t.Fatal(err)
		}
		if got := readiness.JudgeBy(rules, &obj); got.State != want {
			t.Errorf("%s: got %+v, want state %d", text, got, want)
		}
	}
}
