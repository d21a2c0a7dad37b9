// Package logtest tests publishing, subscribing and replaying on a whole hub,
// through the command, the Go client and the manual's examples.
package logtest

import (
	"context"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/events/eventtest"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/cli"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/members/join"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"pennant": func() {
		os.Exit(cli.Main(context.Background(), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}})
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// await returns once the hub's state passes a check.
func await(h *hubtest.Hub, check func(*state.State) bool) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		var done bool
		h.Runner.Read(func(s *state.State) { done = check(s) })
		if done {
			return nil
		}
	}
	return context.DeadlineExceeded
}

// startMember runs a simulated member, and waits until the hub has heard it.
func startMember(ctx context.Context, h *hubtest.Hub, name, release string, options simulated.Options) error {
	file, err := join.Register(ctx, h.Config, join.Options{Name: name, Labels: map[string]string{"env": "prod", "zone": name}})
	if err != nil {
		return err
	}
	go func() {
		// A member that stops early fails the wait below, or the test's next one.
		_ = simulated.New(options).Run(ctx, link.Options{Join: file.Encode(), Release: release, Log: quiet})
	}()
	return await(h, func(s *state.State) bool { return s.Clusters[name].Reachable() || len(s.Clusters[name].Concerns) > 0 })
}

// checkEmitted holds every event of a hub's log against its schema and the SDK.
func checkEmitted(h *hubtest.Hub) error {
	for e, err := range h.Runner.Log.Read(context.Background(), 1, h.Runner.Cursor().Seq) {
		if err == nil {
			err = eventtest.Check(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type hubKey struct{}

// TestScripts gives each script in testdata a hub of its own.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			h := hubtest.Start(t)
			env.Values[hubKey{}] = h
			env.Setenv("KUBECONFIG", h.Kubeconfig)
			env.Defer(func() {
				if err := checkEmitted(h); err != nil {
					t.Error(err)
				}
			})
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// member NAME [failing|fragile|RELEASE]; a fragile one fails revision 1 alone.
			"member": func(ts *testscript.TestScript, _ bool, args []string) {
				kind, release := append(args, "")[1], ""
				if strings.HasPrefix(kind, "v") {
					release = kind
				}
				options := simulated.Options{Outcome: func(a events.Assignment) events.Outcome {
					if kind == "failing" || kind == "fragile" && a.Revision == 1 {
						return events.Outcome{Phase: events.PhaseApplyFailed, Message: "no room \x1b[31m"}
					}
					return events.Outcome{Phase: events.PhaseAvailable}
				}}
				ts.Check(startMember(t.Context(), ts.Value(hubKey{}).(*hubtest.Hub), args[0], release, options))
			},
			// capture NAME REGEXP sets a variable to the first group's match in stdout.
			"capture": func(ts *testscript.TestScript, _ bool, args []string) {
				match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
				if match == nil {
					ts.Fatalf("stdout has no match for %s", args[1])
				}
				ts.Setenv(args[0], match[1])
			},
			// replace FILE OLD NEW
			"replace": func(ts *testscript.TestScript, _ bool, args []string) {
				text := ts.ReadFile(args[0])
				edited := regexp.MustCompile("(?m)"+args[1]).ReplaceAllString(text, args[2])
				if edited == text {
					ts.Fatalf("%s has no match for %s", args[0], args[1])
				}
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(edited), 0o600))
			},
		},
	})
}

var quiet = slog.New(slog.DiscardHandler)
