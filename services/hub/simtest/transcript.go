package simtest

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

var exportTo = flag.String("export", "", "write each transcript's log to this folder, as a golden log")

// Command is one step of a transcript. It gets the words after its name and
// the lines below it; what it returns is printed after the decisions it caused.
type Command func(f *Fleet, args []string, input string) string

// Transcripts runs each file in a folder on a fleet of its own. A step is a
// command, its input, a line "----" and the expected output, which
// `go test -rewrite` fills in. Extra adds to the commands in this file. A file
// whose name ends in -level1 starts on a log at feature level 1.
func Transcripts(t *testing.T, dir string, extra map[string]Command, deciders ...decide.Decider) {
	datadriven.Walk(t, dir, func(t *testing.T, path string) {
		f := New(t, deciders...)
		if strings.HasSuffix(path, "-level1") {
			f = AtLevel1(t, deciders...)
		}
		var decisions strings.Builder
		log := f.opening
		f.OnCommit = func(change *state.Change) {
			describe(&decisions, change)
			log = append(log, change.Events...)
		}
		defer func() { export(t, filepath.Base(path), log) }()
		datadriven.RunTest(t, path, func(t *testing.T, step *datadriven.TestData) string {
			command := extra[step.Cmd]
			if command == nil {
				command = commands[step.Cmd]
			}
			if command == nil {
				step.Fatalf(t, "unknown command %q", step.Cmd)
			}
			var args []string
			for _, arg := range step.CmdArgs {
				args = append(args, arg.String())
			}
			f.T = t
			decisions.Reset()
			output := command(f, args, step.Input)
			return decisions.String() + output
		})
	})
}

func export(t *testing.T, name string, log []*events.Event) {
	if *exportTo == "" {
		return
	}
	var lines []byte
	for _, e := range log {
		lines = append(e.AppendJSON(lines), '\n')
	}
	if err := os.WriteFile(filepath.Join(*exportTo, name+".jsonl"), lines, 0o644); err != nil {
		t.Error(err)
	}
}

func describe(out *strings.Builder, change *state.Change) {
	for _, e := range change.Events {
		if e.Source == "api" || e.Source == "members" {
			continue
		}
		data := e.Data.(events.Logged)
		fmt.Fprintf(out, "%s: %s", e.Source, data.Summary())
		if clusters := data.Scope().Clusters; len(clusters) > 0 {
			fmt.Fprint(out, " ", clusters)
		}
		if slices.Contains(change.Dropped, e.Seq) {
			out.WriteString(" (dropped)")
		}
		out.WriteString("\n")
	}
}

// quiet makes a command of a step that prints nothing of its own.
func quiet(step func(f *Fleet, args []string, input string)) Command {
	return func(f *Fleet, args []string, input string) string {
		step(f, args, input)
		return ""
	}
}

var commands = map[string]Command{
	// apply, with YAML documents as input
	"apply": quiet(func(f *Fleet, _ []string, input string) { f.Apply(input) }),
	// delete, with a key on each line of input
	"delete": quiet(func(f *Fleet, _ []string, input string) {
		var keys []events.Key
		for key := range strings.FieldsSeq(input) {
			keys = append(keys, events.Key(key))
		}
		f.Delete(keys...)
	}),
	// join, with "NAME [KEY=VALUE,...]" on each line of input; it also relabels
	"join": quiet(func(f *Fleet, _ []string, input string) {
		for line := range strings.Lines(input) {
			name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
			set, err := labels.ConvertSelectorToLabelsMap(text)
			f.Must(err)
			f.Join(name, set)
		}
	}),
	// leave CLUSTER
	"leave": quiet(func(f *Fleet, args []string, _ string) { f.Delete(events.ClusterKey(args[0])) }),
	// lose CLUSTER...
	"lose": quiet(func(f *Fleet, args []string, _ string) { f.Emit("members", &events.ClustersLost{Clusters: args}) }),
	// return CLUSTER
	"return": quiet(func(f *Fleet, args []string, _ string) { f.Observe(args[0], f.State.Clusters[args[0]].Facts) }),
	// report PLACEMENT PHASE [CLUSTER...]; the phase Untracked is Available, unjudged
	"report": quiet(func(f *Fleet, args []string, input string) {
		outcome := events.Outcome{Phase: events.Phase(args[1]), Message: input}
		if args[1] == "Untracked" {
			outcome.Phase, outcome.Untracked = events.PhaseAvailable, true
		}
		f.Report(events.PlacementID(args[0]), outcome, args[2:]...)
	}),
	"converge": quiet(func(f *Fleet, _ []string, _ string) { f.Converge() }),
	// advance DURATION
	"advance": quiet(func(f *Fleet, args []string, _ string) {
		by, err := time.ParseDuration(args[0])
		f.Must(err)
		f.Must(f.Advance(by))
	}),
	// delay [SERVICE...] keeps these services' next decisions in flight, and lets the others land
	"delay": quiet(func(f *Fleet, args []string, _ string) {
		f.Delay = func(service string) bool { return slices.Contains(args, service) }
		f.Must(f.Settle())
	}),
	// restart, from a checkpoint
	"restart": quiet(func(f *Fleet, _ []string, _ string) { f.RestartFromCheckpoint() }),
	// status PLACEMENT
	"status": func(f *Fleet, args []string, _ string) string { return f.Status(events.PlacementID(args[0])) },
}

// RestartFromCheckpoint passes the state through its stored form and restarts
// the deciders.
func (f *Fleet) RestartFromCheckpoint() {
	f.T.Helper()
	var checkpoint bytes.Buffer
	f.Must(f.State.Save(&checkpoint))
	restored, err := state.Restore(&checkpoint)
	f.Must(err)
	f.State = restored
	f.Restart()
	f.Must(f.Settle())
}

// Status describes a placement: its conditions that are not True, its last one,
// and how it stands on each cluster.
func (f *Fleet) Status(id events.PlacementID) string {
	p := f.State.Placements[id]
	if p == nil {
		return "no such placement\n"
	}
	var out strings.Builder
	conditions := status.Placement(f.State, p, display.Brief).Conditions
	for i, c := range conditions {
		if c.Status != "True" || i == len(conditions)-1 {
			fmt.Fprintf(&out, "%s=%s %s: %s\n", strings.TrimPrefix(c.Type, id.Key().Kind()), c.Status, c.Reason, c.Message)
		}
	}
	for _, st := range status.Standings(f.State, p) {
		fmt.Fprintln(&out, strings.TrimRight(fmt.Sprintf("  %s %s at %d %s", st.Cluster, st.Health, st.Revision, st.Message), " "))
	}
	return out.String()
}
