package reads

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestDescribe(t *testing.T) {
	const ready = `conditions: [{type: Ready, status: "True"}]`
	for pod, want := range map[string]string{
		`status: {}`: "0/1 Pending troubled=true: ",
		`status: {phase: Running, ` + ready + `, containerStatuses: [{name: a, ready: true, state: {running: {}}}]}`:                                  "1/1 Running troubled=false: ",
		`status: {phase: Running, containerStatuses: [{name: a, state: {running: {}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}]}`: "0/1 Running troubled=true: container a last exited with code 137 (OOMKilled)",
		`status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: no room}]}`:                      "0/1 Unschedulable troubled=true: no room",
		`status: {phase: Pending, containerStatuses: [{name: a, state: {waiting: {reason: ErrImagePull, message: not found}}}]}`:                      "0/1 ErrImagePull troubled=true: container a: not found",
		`status: {phase: Pending, initContainerStatuses: [{name: i, state: {terminated: {exitCode: 1, message: its log}}}],
  containerStatuses: [{name: a, state: {waiting: {reason: PodInitializing}}}]}`: "0/1 Init:Error troubled=true: container i last exited with code 1 (Error)",
		`status: {phase: Failed, reason: Evicted, message: low on memory}`:                               "0/1 Evicted troubled=true: low on memory",
		`status: {phase: Succeeded, containerStatuses: [{name: a, state: {terminated: {exitCode: 0}}}]}`: "0/1 Completed troubled=false: ",
		`metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}`:                                          "0/1 Terminating troubled=false: ",
		`{spec: {containers: [{name: a}], initContainers: [{name: i}, {name: s, restartPolicy: Always}]}, status: {phase: Running, ` + ready + `,
  initContainerStatuses: [{name: i, ready: true}, {name: s, ready: true}], containerStatuses: [{name: a, ready: true}]}}`: "2/2 Running troubled=false: ",
	} {
		decoded := corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a"}}}}
		if err := yaml.UnmarshalStrict([]byte(pod), &decoded); err != nil {
			t.Fatal(err)
		}
		p := describe(&decoded)
		if got := fmt.Sprintf("%d/%d %s troubled=%t: %s", p.Ready, p.Total, p.Status, p.Troubled, p.Message); got != want {
			t.Errorf("%s\n got %s\nwant %s", pod, got, want)
		}
	}
}
