package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

func TestErrorsSayWhatToDo(t *testing.T) {
	ctx, r := t.Context(), rig.ForTest(t)
	east := rig.Must(r.Cluster(ctx, "east", rig.ClusterOptions{}))(t)
	hub, other := rig.Must(r.Hub(ctx))(t), rig.Must(r.Hub(ctx))(t)
	const apply = "apply -f ../../docs/examples/first-placement.yaml"
	fails := func(want string, commands ...string) {
		t.Helper()
		for _, command := range commands {
			if _, err := hub.Pennant(ctx, strings.Fields(command)...); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: want %q, got %v", command, want, err)
			}
		}
	}

	rig.Must(hub.Pennant(ctx, strings.Fields(apply)...))(t)
	joinFile := filepath.Join(r.Dir, "east.join")
	rig.Must(hub.Pennant(ctx, "join", "east", "--ttl", "1s", "--out", joinFile))(t)
	expired := time.After(2 * time.Second)

	fails(`did you mean "hello"?`, "status helo", "explain helo", "rollout undo helo", "drift helo")
	fails(`did you mean "east"?`, "drain eats", "subscribe eats")
	for command, want := range map[string]string{"rollout undo h": "hello\n", "drain e": "east\n", "log --cluster e": "east\n"} {
		if got := rig.Must(hub.Pennant(ctx, strings.Fields("__complete "+command)...))(t); !strings.HasPrefix(got, want) {
			t.Errorf("%s is completed with %q", command, got)
		}
	}

	fails("a Pennant hub", "status --kubeconfig "+east.Kubeconfig, apply+" --kubeconfig "+east.Kubeconfig)

	// As if the hub had been started again on an empty folder.
	stale := filepath.Join(r.Dir, "stale.kubeconfig")
	text := strings.ReplaceAll(string(rig.Must(os.ReadFile(other.Kubeconfig))(t)), other.Address, hub.Address)
	rig.Check(t, os.WriteFile(stale, []byte(text), 0o600))
	fails("not the hub that this kubeconfig was made for", "status --kubeconfig "+stale, apply+" --kubeconfig "+stale)

	<-expired
	agent := rig.Must(east.Agent("--join", joinFile))(t)
	select {
	case <-agent.Done():
	case <-time.After(rig.Patience):
		t.Error("the agent goes on with an expired join file")
	}
	if said := agent.Output(); !strings.Contains(said, "expired") || !strings.Contains(said, "pennant join") {
		t.Errorf("with an expired join file, the agent said: %s", said)
	}

	hub.Process.Stop()
	fails("start it with `pennant hub`", "status", "log", apply)
}
