package placement

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

const planned = `
{apiVersion: v1, kind: Namespace, metadata: {name: planned}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: planned},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: planned}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: planned}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1"}]}
`

// plan runs pennant plan, and checks its exit code and that it prints the texts.
func (f fleet) plan(t *testing.T, manifests string, code int, want ...string) {
	t.Helper()
	out, err := f.hub.PennantWithInput(t.Context(), manifests, "plan", "-f", "-")
	got := 0
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		got = exit.ExitCode()
	}
	out += fmt.Sprint(err)
	if got != code {
		t.Errorf("the plan exited with %d, not %d:\n%s", got, code, out)
	}
	for _, text := range want {
		if !strings.Contains(out, text) {
			t.Errorf("the plan lacks %q:\n%s", text, out)
		}
	}
}

func (f fleet) dryRuns(t *testing.T) {
	edit := func(old, updated string) string { return strings.Replace(planned, old, updated, 1) }
	// Before the namespace exists on the member.
	f.plan(t, planned, 1, "dry run on eu-1: 1 accepted, 0 refused, 1 not tried in full", "only the fields were checked")
	f.plan(t, edit("replicas: 1", "replicas: -1"), 2, "REFUSED Deployment.apps/planned/web", "spec.replicas")
	if out, err := f.member.Kubectl(t.Context(), "get", "namespace", "planned"); err == nil {
		t.Fatalf("a plan wrote to the member: %s", out)
	}

	rig.Must(f.hub.PennantWithInput(t.Context(), planned, "apply", "-f", "-"))(t)
	prints(t, f.member.API, "get deploy web -n planned -o name", "web")
	f.plan(t, planned, 0, "no changes")
	f.plan(t, edit("web:1", "web:2"), 1, "1 accepted, 0 refused")
	f.plan(t, edit("replicas: 1", "replicas: 1\n  strategy: {type: Recreate}"), 1, "1 accepted, 0 refused")
	f.plan(t, edit("labels: {app: web}", "labels: {app: other}"), 2, "`selector` does not match")
	f.plan(t, strings.ReplaceAll(planned, "app: web", "app: other"), 2, "field is immutable")

	rig.Must(f.member.Apply(t.Context(), `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: planned}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: small, namespace: planned}, spec: {hard: {requests.cpu: "1"}}}`))(t)
	rig.Must(f.member.Kubectl(t.Context(), "patch", "quota", "small", "-n", "planned", "--subresource=status", "--type=merge",
		"-p", `{"status": {"hard": {"requests.cpu": "1"}, "used": {"requests.cpu": "0"}}}`))(t)
	rig.Eventually(t, func() error {
		if _, err := f.member.Kubectl(t.Context(), "run", "probe", "-n", "planned", "--image=probe", "--dry-run=server"); err == nil {
			return errors.New("the quota is not in force yet")
		}
		return nil
	})
	f.plan(t, edit(`"web:1"`, `"web:1", resources: {requests: {cpu: "2"}}`), 2, "its pods would be refused", "exceeded quota")
	prints(t, f.member.API, "get deploy web -n planned -o jsonpath={.metadata.generation}", "^1$")
}
