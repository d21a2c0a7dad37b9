package audit

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/events/eventtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

var newGolden = flag.Bool("golden", false, "write the trace of each golden log that has none")

// TestGoldenLogs folds stored logs, and compares all that the fold tells API
// clients and agents. A released log and its trace never change: to cover a new
// type, add a log that `pennant log -o json` or a transcript test's -export flag
// wrote, and run `go test -golden`.
func TestGoldenLogs(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	covered := map[string]bool{}
	for _, path := range paths {
		changes, views := trace(t, path, covered)
		compare(t, strings.TrimSuffix(path, "jsonl")+"trace", changes)
		compare(t, strings.TrimSuffix(path, "jsonl")+"shown", views)
	}
	if missing := only(TypeNames(), func(name string) bool { return !covered[name] }); len(missing) > 0 {
		t.Errorf("no golden log holds %v", missing)
	}
}

func compare(t *testing.T, path, got string) {
	want, err := os.ReadFile(path)
	if os.IsNotExist(err) && *newGolden {
		want, err = []byte(got), os.WriteFile(path, []byte(got), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("the log folds otherwise than %s says (-was +is):\n%s", path, diff)
	}
}

// trace folds a log. For each commit it lists what the fold says has changed,
// and how all that can be seen of the state has.
func trace(t *testing.T, path string, covered map[string]bool) (changes, views string) {
	file, err := OpenFile(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	var out, seen strings.Builder
	s, before := state.New(), shown{}
	for commit, err := range state.Commits(Reader{file}.Replay(t.Context(), events.ReplayOptions{})) {
		var change *state.Change
		if err == nil {
			change, err = s.Fold(commit)
		}
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		for _, e := range commit {
			covered[TypeName(e.Type)] = true
			if err := errors.Join(eventtest.Check(e), foundByItsScope(e)); err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
		fmt.Fprintln(&out, s.Cursor.Seq, TypeName(commit[0].Type), s.Cursor.Hash, "dropped:", len(change.Dropped))
		traceChange(&out, s, change)
		fmt.Fprintln(&seen, s.Cursor.Seq, TypeName(commit[0].Type))
		now := show(t, s)
		now.writeChanges(&seen, before)
		before = now
	}
	return out.String(), seen.String()
}

// foundByItsScope checks that the filters' look at the undecoded data loses nothing.
func foundByItsScope(e *events.Event) error {
	var choices []events.ReplayOptions
	scope := e.Data.(events.Logged).Scope()
	for _, id := range scope.Placements {
		choices = append(choices, events.ReplayOptions{Placement: id})
	}
	for _, name := range scope.Clusters {
		choices = append(choices, events.ReplayOptions{Cluster: name})
	}
	for _, options := range choices {
		message := e.Message("")
		undecoded, errRead := events.Undecoded(message.Header, message.Data)
		f, errFilter := newFilter(options)
		if err := errors.Join(errRead, errFilter); err != nil {
			return err
		}
		if found, err := f.pass(undecoded); !reflect.DeepEqual(found, e) {
			return errors.Join(fmt.Errorf("%v does not find event %d", options.Values(), e.Seq), err)
		}
	}
	return nil
}

func traceChange(out *strings.Builder, s *state.State, change *state.Change) {
	for _, o := range change.Objects {
		content := events.Digest("deleted")
		if o.New != nil {
			content = events.Sum(o.New.JSON)[:8]
		}
		fmt.Fprintln(out, " ", o.Key, o.Version, content)
	}
	for _, id := range state.SortedKeys(change.Placements) {
		if p := s.Placements[id]; p != nil {
			fmt.Fprint(out, "  ", id, " pending: ", p.Pending())
			for _, name := range state.SortedKeys(p.Targets) {
				target := p.Targets[name]
				fmt.Fprintf(out, " %s@%d%s%s", name, target.Release, target.Phase(), target.Dropped)
			}
			fmt.Fprintln(out)
		}
	}
	for _, name := range state.SortedKeys(change.Streams) {
		c := s.Clusters[name]
		if c == nil {
			continue
		}
		update := s.Missed(c, events.Cursor{Position: change.Streams[name].Previous}, false)
		fmt.Fprintf(out, "  to %s: %d repairs, %d upgrades", name, len(update.Orders.Repairs), len(update.Orders.Upgrades))
		for _, a := range update.Assignments {
			fmt.Fprintf(out, ", %s revision %d %.8s", a.Placement, a.Revision, a.Digest)
		}
		for _, w := range update.Withdrawals {
			fmt.Fprintf(out, ", %s withdrawn (abandon: %t)", w.Placement, w.Abandon)
		}
		fmt.Fprintln(out)
	}
}
