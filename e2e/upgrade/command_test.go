// Package upgrade upgrades real API servers through the agent's two drivers.
package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// script stands in for kubeadm. The rig owns the API server's process, so the
// test swaps the binary while the script waits. There is no kubelet, so for
// nodes it writes what one would report.
const script = `#!/bin/sh
cd "$(dirname "$0")" || exit 1
echo "$*" >>runs
case $1 in
control-plane) while [ -e runs ] && [ ! -e swapped ]; do sleep 0.1; done ;;
nodes) exec %s --kubeconfig %s patch node worker --subresource status -p "{\"status\":{\"nodeInfo\":{\"kubeletVersion\":\"$2\"}}}" ;;
esac
`

type member struct {
	*rig.Cluster
	agent *rig.Process
	dir   string
}

func oldCluster(t *testing.T, r *rig.Rig, name string) *rig.Cluster {
	return rig.Must(r.Cluster(t.Context(), name, rig.ClusterOptions{APIServer: rig.Must(rig.OldAPIServer())(t)}))(t)
}

func versionOf(t *testing.T, c *rig.Cluster) string {
	return rig.Must(c.Client.Discovery().ServerVersion())(t).GitVersion
}

// newVersion is that of the API server that the rig runs by default.
func newVersion(t *testing.T) string {
	output := rig.Must(rig.Run(t.Context(), "", rig.Must(rig.Tool("kube-apiserver"))(t), "--version"))(t)
	return strings.Fields(output)[1]
}

// join is the rig's, with flags for the agent.
func join(t *testing.T, hub *rig.Hub, c *rig.Cluster, label string, flags ...string) *rig.Process {
	file := filepath.Join(t.TempDir(), "join")
	pennant(t, hub, "join "+c.Name+" --out "+file+" --label env=prod --label pennant.dev/release-channel=stable --label "+label)
	agent := rig.Must(c.Agent(append(flags, "--join", file)...))(t)
	kubectl(t, hub.API, "wait --for=condition=Joined --timeout=120s membercluster/"+c.Name)
	return agent
}

func newMember(t *testing.T, r *rig.Rig, hub *rig.Hub, name string) *member {
	m := &member{Cluster: oldCluster(t, r, name), dir: t.TempDir()}
	program := filepath.Join(m.dir, "upgrade")
	rig.Check(t, os.WriteFile(program, fmt.Appendf(nil, script, rig.Must(rig.Tool("kubectl"))(t), m.Kubeconfig), 0o700))
	rig.Must(m.Apply(t.Context(), fmt.Sprintf("apiVersion: v1\nkind: Node\nmetadata: {name: worker}\nstatus: {nodeInfo: {kubeletVersion: %s}}", versionOf(t, m.Cluster))))(t)
	// Neither counts, though the first is far too old and the second has no version.
	rig.Must(m.Apply(t.Context(), `
{apiVersion: v1, kind: Node, metadata: {name: serverless, labels: {type: virtual-kubelet}}, status: {nodeInfo: {kubeletVersion: v1.19.10}}}
---
{apiVersion: v1, kind: Node, metadata: {name: simulated, labels: {type: kwok}}, status: {nodeInfo: {kubeletVersion: fake}}}`))(t)
	m.agent = join(t, hub, m.Cluster, "pennant.dev/fleet="+name, "--upgrade-command", program, "--upgrade-dir", m.dir)
	return m
}

func (m *member) runs() (string, error) {
	runs, err := os.ReadFile(filepath.Join(m.dir, "runs"))
	return string(runs), err
}

func (m *member) swap(t *testing.T) {
	rig.Check(t, m.Restart(t.Context(), ""))
	rig.Check(t, os.WriteFile(filepath.Join(m.dir, "swapped"), nil, 0o600))
}

func kubectl(t *testing.T, api rig.API, command string) string {
	t.Helper()
	return rig.Must(api.Kubectl(t.Context(), strings.Fields(command)...))(t)
}

func pennant(t *testing.T, hub *rig.Hub, command string) string {
	t.Helper()
	return rig.Must(hub.Pennant(t.Context(), strings.Fields(command)...))(t)
}

func await(t *testing.T, get func() (string, error), wants ...string) {
	t.Helper()
	rig.Eventually(t, func() error {
		got, err := get()
		for _, want := range wants {
			if err == nil && !strings.Contains(strings.Join(strings.Fields(got), " "), want) {
				return fmt.Errorf("want %q in:\n%s", want, got)
			}
		}
		return err
	})
}

func awaitUpgrade(t *testing.T, hub *rig.Hub, name string, wants ...string) {
	t.Helper()
	await(t, func() (string, error) { return hub.Pennant(t.Context(), "upgrade", "describe", name) }, wants...)
}

func TestASequenceUpgradesAPIServers(t *testing.T) {
	r, ctx, target := rig.ForTest(t), t.Context(), newVersion(t)
	hub := rig.Must(r.Hub(ctx))(t)
	test, prod := newMember(t, r, hub, "test"), newMember(t, r, hub, "prod")
	const (
		available = "wait --for=condition=ClusterResourcePlacementAvailable --timeout=120s crp/hello"
		placed    = "-n hello get configmap,serviceaccount -o jsonpath={.items[*].metadata.uid}{.items[*].metadata.resourceVersion}{.items[*].data}"
	)
	kubectl(t, hub.API, "apply -f ../../docs/examples/first-placement.yaml")
	kubectl(t, hub.API, available)
	before := kubectl(t, test.API, placed) + kubectl(t, prod.API, placed)

	stages := "- stage:\n  fleet-projects: [projects/test]\n  soak-duration: 2s\n- stage:\n  fleet-projects: [projects/prod]\n"
	rig.Must(hub.PennantWithInput(ctx, stages, "sequence", "create", "main", "--stage-config", "-"))(t)
	rig.Must(hub.Apply(ctx, "apiVersion: pennant.dev/v1alpha1\nkind: ReleaseChannel\nmetadata: {name: stable}\nspec: {version: "+target+"}"))(t)
	controlPlanes, nodes := "main-"+target[1:]+"-control-plane", "main-"+target[1:]+"-nodes"
	await(t, test.runs, "control-plane "+target)

	// Hub and agent are killed while the command runs, and then the API server goes away.
	rig.Check(t, hub.Restart(ctx))
	test.agent = rig.Must(test.agent.Again())(t)
	await(t, func() (string, error) { return test.agent.Output(), nil }, "upgrade ordered")
	test.Server.Kill()
	await(t, func() (string, error) { return hub.Pennant(ctx, "status") }, "API server is not ready")
	awaitUpgrade(t, hub, controlPlanes, "test 1 RUNNING", "prod 2 PENDING")
	if _, err := prod.runs(); err == nil {
		t.Fatal("the second stage began before the first had ended")
	}
	test.swap(t)

	await(t, prod.runs, "control-plane "+target)
	prod.swap(t)
	kubectl(t, hub.API, "wait --for=condition=Completed --timeout=120s rollout/"+controlPlanes+" rollout/"+nodes)
	for _, m := range []*member{test, prod} {
		if runs, want := rig.Must(m.runs())(t), "control-plane "+target+"\nnodes "+target+"\n"; runs != want || versionOf(t, m.Cluster) != target {
			t.Errorf("%s is at %s after the runs %q", m.Name, versionOf(t, m.Cluster), runs)
		}
	}
	kubectl(t, hub.API, available)
	if after := kubectl(t, test.API, placed) + kubectl(t, prod.API, placed); after != before {
		t.Errorf("the placed objects were %s and are %s", before, after)
	}
	t.Log(pennant(t, hub, "upgrade describe "+controlPlanes))
}
