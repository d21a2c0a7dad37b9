// Package placementtest runs explain, plan, cordon and drain against a real hub
// and real agents, on the examples in the docs.
package placementtest

import (
	"context"
	"errors"
	"flag"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pennant-fleet/pennant/services/agent/daemon"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/cli"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

var update = flag.Bool("update", false, "rewrite the expected output in the scripts")

func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../../docs/examples")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"checkout", "failover", "replicas"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := &fleet{t: t, hub: hubtest.Start(t), agents: map[string]context.CancelFunc{}}
			testscript.Run(t, testscript.Params{
				Files: []string{filepath.Join("testdata", name+".txtar")}, UpdateScripts: *update,
				Setup: func(env *testscript.Env) error {
					env.Setenv("EXAMPLES", examples)
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"pennant": f.pennant, "exits": f.exits, "until": f.until, "seq": f.seq, "member": f.member, "silence": f.silence,
				},
			})
		})
	}
}

type fleet struct {
	t      *testing.T
	hub    *hubtest.Hub
	agents map[string]context.CancelFunc
}

func (f *fleet) pennant(ts *testscript.TestScript, _ bool, args []string) {
	f.exits(ts, false, append([]string{"0", "pennant"}, args...))
}

// exits CODE pennant ARGS...
func (f *fleet) exits(ts *testscript.TestScript, _ bool, args []string) {
	if code := f.run(args[2:], ts.Stdout(), ts.Stderr()); strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// run acts as the administrator, unless the arguments name another kubeconfig.
func (f *fleet) run(args []string, stdout, stderr io.Writer) int {
	return cli.Main(f.t.Context(), append([]string{"--kubeconfig", f.hub.Kubeconfig}, args...), strings.NewReader(""), stdout, stderr)
}

// until PATTERN pennant ARGS... repeats the command until its output matches.
func (f *fleet) until(ts *testscript.TestScript, _ bool, args []string) {
	f.await(ts, func() bool {
		var out strings.Builder
		return f.run(args[2:], &out, io.Discard) == 0 && regexp.MustCompile(args[0]).MatchString(out.String())
	})
	f.pennant(ts, false, args[2:])
}

func (f *fleet) await(ts *testscript.TestScript, done func() bool) {
	ts.Check(wait.PollUntilContextTimeout(f.t.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }))
}

// silence NAME stops a member's agent.
func (f *fleet) silence(_ *testscript.TestScript, _ bool, args []string) { f.agents[args[0]]() }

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
	f.agents[args[0]] = stop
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
	f.await(ts, func() (joined bool) {
		f.hub.Runner.Read(func(s *state.State) { joined = s.Clusters[args[0]].Reachable() })
		return joined
	})
}
