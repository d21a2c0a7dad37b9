// Package placementtest runs explain, plan, cordon and drain against a real hub
// and real agents, on the examples in the docs.
package placementtest

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pennant-fleet/pennant/services/agent/daemon"
	"github.com/pennant-fleet/pennant/services/internal/cli"
	"github.com/pennant-fleet/pennant/services/internal/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/state"
)

var update = flag.Bool("update", false, "rewrite the expected output in the scripts")

func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../../../docs/examples")
	if err != nil {
		t.Fatal(err)
	}
	f := &fleet{t: t, hub: hubtest.Start(t)}
	testscript.Run(t, testscript.Params{
		Dir: "testdata", UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", examples)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"pennant": f.pennant, "exits": f.exits, "member": f.member, "seq": f.seq},
	})
}

type fleet struct {
	t   *testing.T
	hub *hubtest.Hub
}

func (f *fleet) pennant(ts *testscript.TestScript, _ bool, args []string) {
	f.exits(ts, false, append([]string{"0", "pennant"}, args...))
}

// exits CODE pennant ARGS...
func (f *fleet) exits(ts *testscript.TestScript, _ bool, args []string) {
	command := append([]string{"--kubeconfig", f.hub.Kubeconfig}, args[2:]...)
	if code := cli.Main(f.t.Context(), command, strings.NewReader(""), ts.Stdout(), ts.Stderr()); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// seq NAME sets a variable to the log's last sequence.
func (f *fleet) seq(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strconv.FormatUint(f.hub.Runner.Cursor().Seq, 10))
}

// member NAME LABEL... joins a stand-in cluster with a real agent.
func (f *fleet) member(ts *testscript.TestScript, _ bool, args []string) {
	file := ts.MkAbs(args[0] + ".join")
	join := []string{"join", args[0], "--out", file}
	for _, label := range args[1:] {
		join = append(join, "--label", label)
	}
	f.pennant(ts, false, join)
	text, err := os.ReadFile(file)
	ts.Check(err)
	member, err := kubeapi.StartMember(context.WithoutCancel(f.t.Context()), kubeapi.MemberOptions{})
	ts.Check(err)
	ctx, stop := context.WithCancel(f.t.Context())
	done := make(chan error)
	go func() {
		done <- daemon.Run(ctx, daemon.Options{Join: text, Config: member.Config, Log: slog.New(slog.DiscardHandler)})
	}()
	ts.Defer(func() {
		stop()
		if err := errors.Join(<-done, member.Stop()); err != nil {
			f.t.Error(err)
		}
	})
	ts.Check(wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(context.Context) (joined bool, _ error) {
		f.hub.Runner.Read(func(s *state.State) { joined = s.Clusters[args[0]].Reachable() })
		return joined, nil
	}))
}
