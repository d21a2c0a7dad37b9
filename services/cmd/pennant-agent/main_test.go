package main

import (
	"bytes"
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/services/internal/bus/bustest"
	"github.com/pennant-fleet/pennant/services/internal/cli"
	"github.com/pennant-fleet/pennant/services/internal/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/state"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func runAgent(ctx context.Context, args ...string) error {
	cmd := newCommand()
	cmd.SetArgs(args)
	return cmd.ExecuteContext(ctx)
}

// startAgent returns once the agent is ready, with the function that stops it.
func startAgent(t *testing.T, args ...string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	address, ended := bustest.FreeAddresses(t, 1)[0], make(chan error, 1)
	go func() { ended <- runAgent(ctx, append(args, "--health-listen", address)...) }()
	eventually(t, "the agent is ready", func() bool {
		if len(ended) > 0 {
			t.Fatalf("the agent ended: %v", <-ended)
		}
		response, err := http.Get("http://" + address + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return func() { cancel(); must(t, <-ended) }
}

func startMember(t *testing.T) (kubeconfig string) {
	member, err := kubeapi.StartMember(t.Context(), kubeapi.MemberOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, member.Stop()) })
	kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	must(t, member.WriteKubeconfig(kubeconfig))
	return kubeconfig
}

func TestJoinAndRestart(t *testing.T) {
	hub, east, west := hubtest.Start(t), startMember(t), startMember(t)
	dir := t.TempDir()
	file, damaged := filepath.Join(dir, "east.join"), filepath.Join(dir, "damaged.join")
	var out bytes.Buffer
	if cli.Main(t.Context(), []string{"join", "east", "--out", file, "--kubeconfig", hub.Kubeconfig}, nil, &out, &out) != 0 {
		t.Fatal(out.String())
	}
	stop := startAgent(t, "--join", file, "--kubeconfig", east)
	eventually(t, "east has joined", func() (joined bool) {
		hub.Runner.Read(func(s *state.State) { joined = s.Clusters["east"].Reachable() })
		return joined
	})
	stop()

	must(t, os.WriteFile(damaged, []byte("{"), 0o600))
	for want, args := range map[string][]string{
		"used by another agent": {"--join", file},
		"not a join file":       {"--join", damaged},
		"no such file":          {"--join", file + ".missing"},
		"has not joined":        {},
	} {
		if err := runAgent(t.Context(), append(args, "--kubeconfig", west)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}

	hub.Stop()
	must(t, os.Remove(file))
	startAgent(t, "--join", file, "--kubeconfig", east)()
}

func TestTheAgentLinksNoServer(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	must(t, err)
	for _, unwanted := range []string{"github.com/nats-io/nats-server/", "k8s.io/apiserver/"} {
		if strings.Contains(string(out), unwanted) {
			t.Errorf("the agent imports %s", unwanted)
		}
	}
}
