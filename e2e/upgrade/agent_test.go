package upgrade

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// The command ends the agent that runs it, as helm upgrade would, and the test starts the new one.
func TestASequenceReplacesAnAgent(t *testing.T) {
	r, ctx, dir := rig.ForTest(t), t.Context(), t.TempDir()
	hub, c := rig.Must(r.Hub(ctx))(t), rig.Must(r.Cluster(ctx, "east", rig.ClusterOptions{}))(t)
	const module = "github.com/pennant-fleet/pennant"
	program, newer := filepath.Join(dir, "upgrade"), filepath.Join(dir, "pennant-agent")
	rig.Check(t, os.WriteFile(program, []byte("#!/bin/sh\necho \"$*\" >>\"$(dirname \"$0\")/runs\"\nkill -9 $PPID\n"), 0o700))
	flags := []string{"--upgrade-command", program, "--upgrade-dir", dir}
	m := &member{Cluster: c, dir: dir, agent: join(t, hub, c, "pennant.dev/fleet=prod", flags...)}
	output := rig.Must(rig.Run(ctx, "", rig.Must(rig.Binary("pennant-agent"))(t), "--version"))(t)
	current := rig.Must(version.ParseSemantic(strings.Fields(output)[2]))(t)
	release := fmt.Sprintf("v%d.%d.0", current.Major(), current.Minor()+1)
	rig.Must(rig.Run(ctx, "", "go", "build", "-o", newer, "-ldflags", "-X "+module+"/services/internal/version.Release="+release, module+"/services/cmd/pennant-agent"))(t)

	rig.Must(hub.PennantWithInput(ctx, "- fleet: prod", "sequence", "create", "main", "--chain", "-"))(t)
	pennant(t, hub, "upgrade start main --type agent --version "+release)
	await(t, m.runs, "agent "+release)
	<-m.agent.Done()
	awaitUpgrade(t, hub, "main-"+release[1:]+"-agent", "east 1 RUNNING")
	rig.Must(r.Start("agent-newer", newer, append(flags, "--kubeconfig", c.Kubeconfig)...))(t)
	awaitUpgrade(t, hub, "main-"+release[1:]+"-agent", "State: COMPLETED", "east 1 SUCCEEDED", "attempt 1")
	if runs := rig.Must(m.runs())(t); strings.Count(runs, "\n") != 1 {
		t.Errorf("the command ran more than once: %q", runs)
	}
}
