package logtest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/services/cli"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
)

// A hub looks a placement's events up in its index, and a file is scanned.
func TestTheIndexFindsWhatAScanFinds(t *testing.T) {
	options := hub.Options{Services: []string{"api"}, Data: t.TempDir()}
	h := hubtest.StartWith(t, options)
	fill(t, h, 3000)
	run := func(command string) string {
		var out, errOut strings.Builder
		if cli.Main(t.Context(), append(strings.Fields(command), "--kubeconfig", h.Kubeconfig), nil, &out, &errOut) != 0 {
			t.Fatal(errOut.String())
		}
		return out.String()
	}
	export := filepath.Join(t.TempDir(), "audit.jsonl")
	must(0, os.WriteFile(export, []byte(run("log -o json")), 0o600))(t)
	compare := func() {
		for _, filter := range []string{"", "--from 2000", "--to 1500", "--type object"} {
			command := "log -o json --placement app-1 " + filter
			if got, want := run(command), run(command+" --log "+export); got != want || !strings.Contains(got, "object.applied") {
				t.Errorf("%s gives %d events, and %d from a file", command, strings.Count(got, "\n"), strings.Count(want, "\n"))
			}
		}
	}
	compare()
	// After a start from a checkpoint, the index lacks the earlier events.
	must(0, h.Scrubber.Checkpoints.SaveNow(h.Runner))(t)
	h.Stop()
	h = hubtest.StartWith(t, options)
	compare()
}
