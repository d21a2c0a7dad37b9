// Package rollouttest runs pennant rollout against a real hub, with simulated members.
package rollouttest

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/cli"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
)

func TestScript(t *testing.T) {
	hub := hubtest.Start(t)
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		if _, err := simulated.Start(t.Context(), hub.Config, name, map[string]string{"ring": name}); err != nil {
			t.Fatal(err)
		}
	}
	// A --kubeconfig among the arguments takes the administrator's place.
	run := func(args []string, stdout, stderr io.Writer) bool {
		return cli.Main(t.Context(), append([]string{"--kubeconfig", hub.Kubeconfig}, args...), strings.NewReader(""), stdout, stderr) == 0
	}
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: map[string]func(*testscript.TestScript, bool, []string){
		"pennant": func(ts *testscript.TestScript, mustFail bool, args []string) {
			if run(args, ts.Stdout(), ts.Stderr()) == mustFail {
				ts.Fatalf("success is %t", mustFail)
			}
		},
		// until PATTERN ARGS... repeats a command until its output matches.
		"until": func(ts *testscript.TestScript, _ bool, args []string) {
			for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
				var out strings.Builder
				run(args[1:], &out, &out)
				if regexp.MustCompile(args[0]).MatchString(out.String()) {
					return
				}
				if time.Now().After(deadline) {
					ts.Fatalf("the output stayed:\n%s", out.String())
				}
			}
		},
	}})
}
