package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/deciders"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/sim"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/base"
	"github.com/pennant-fleet/pennant/services/internal/version"
	"github.com/pennant-fleet/pennant/services/scheduler"
)

// memory is a whole log as a Source.
type memory []*events.Event

func (m memory) Bounds(context.Context) (first, last uint64, _ error) { return 1, uint64(len(m)), nil }

func (m memory) Read(_ context.Context, from, through uint64) iter.Seq2[*events.Event, error] {
	return func(yield func(*events.Event, error) bool) {
		for seq := from; seq <= min(through, uint64(len(m))) && yield(m[seq-1], nil); seq++ {
		}
	}
}

func (m memory) all() iter.Seq2[*events.Event, error] {
	return m.Read(context.Background(), 1, uint64(len(m)))
}

const shop = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {edit: "%d"}}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: web}
spec:
  resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}]
  policy: {placementType: PickN, numberOfClusters: 2}`

// record runs a placement on two of six equal clusters through three revisions.
// It returns the log, and the state's JSON after each commit.
func record(t *testing.T, services []decide.Decider) (log memory, states map[uint64][]byte) {
	f := &simtest.Fleet{Sim: sim.New(state.New(), simtest.Start, services...), T: t}
	states = map[uint64][]byte{}
	f.OnCommit = func(change *state.Change) {
		log, states[f.State.Cursor.Seq] = append(log, change.Events...), encode(t, f.State)
	}
	f.Emit("api", &events.LogCreated{Log: "test"})
	for i := range 6 {
		f.Join(fmt.Sprint("c", i), nil)
	}
	for edit := range 3 {
		f.Apply(fmt.Sprintf(shop, edit))
		f.Must(f.Advance(time.Minute))
		f.Converge()
	}
	return log, states
}

func encode(t *testing.T, s *state.State) []byte {
	doc, err := json.Marshal(s)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func TestPastIsWhatTheFoldHadThen(t *testing.T) {
	log, states := record(t, deciders.All())
	past := NewPast(log, func(_ context.Context, seq uint64) (*state.State, error) {
		if seq < 13 {
			return state.New(), nil
		}
		return state.Restore(bytes.NewReader(states[13]))
	})
	rapid.Check(t, func(r *rapid.T) {
		e := rapid.SampledFrom(log).Draw(r, "event")
		s, err := past.At(t.Context(), fmt.Sprint(e.Seq))
		if err != nil || !bytes.Equal(encode(t, s), states[e.Seq+uint64(e.Remaining)]) {
			r.Fatalf("another state at %d (%v)", e.Seq, err)
		}
	})
}

func TestATimeIsTheLastEventUpToIt(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		seconds := rapid.SliceOfN(rapid.Int64Range(1, 50), 0, 400).Draw(r, "times")
		slices.Sort(seconds)
		var log memory
		for i, second := range seconds {
			log = append(log, &events.Event{Seq: uint64(i + 1), Time: time.Unix(second, 0)})
		}
		at := rapid.Int64Range(0, 51).Draw(r, "at")
		want, _ := slices.BinarySearch(seconds, at+1)
		if got, err := resolve(t.Context(), log, events.Moment{Time: time.Unix(at, 0)}, base.Origin{}, uint64(len(log))); err != nil || got != uint64(want) {
			r.Fatalf("got %d, %v; want %d", got, err, want)
		}
	})
}

// withTieBreak returns the deciders with a scheduler that takes, of clusters
// that score the same, those that the real one passes over.
func withTieBreak() []decide.Decider {
	changed := deciders.All()
	i := slices.IndexFunc(changed, func(d decide.Decider) bool { return d.Name == scheduler.Decider.Name })
	changed[i].Decide = func(s *state.State, key string, now time.Time) decide.Result {
		result := scheduler.Decider.Decide(s, key, now)
		for _, data := range result.Events {
			if d, ok := data.(*events.Scheduled); ok && len(d.Picked) > 0 {
				picked := d.Picked[0].Clusters
				d.Picked[0].Clusters = only(s.ClusterNames(), func(name string) bool { return !slices.Contains(picked, name) })[:len(picked)]
			}
		}
		return result
	}
	return changed
}

func TestVerifyReportsAChangedTieBreak(t *testing.T) {
	log, _ := record(t, deciders.All())
	same, err := Replay(log.all(), deciders.All()...)
	if err != nil || same.Own.Decisions < 10 || same.Own.Differing+same.Unchecked+len(same.Moves) > 0 {
		t.Fatalf("the same deciders: %+v, %v", same, err)
	}
	changed, err := Replay(log.all(), withTieBreak()...)
	if err != nil || changed.Own.Differing != 1 {
		t.Fatalf("another tie-break: %+v, %v", changed, err)
	}
	if d := changed.Own.Differences[0]; d.Service != "scheduler" || d.Subject != "web" || slices.Equal(d.Recorded[0].Clusters, d.Replayed[0].Clusters) {
		t.Errorf("the difference is %+v", d)
	}
}

func TestVerifyFromTheNextMinor(t *testing.T) {
	log, _ := record(t, deciders.All())
	defer func(release string) { version.Release = release }(version.Release)
	version.Release = "v9.0.0"
	next := append(withTieBreak(), decide.Decider{
		Name: "rebalancer", All: decide.AllPlacements, Keys: func(*state.State, *state.Change) []string { return nil },
		Decide: func(s *state.State, key string, _ time.Time) decide.Result {
			p := s.Placements[events.PlacementID(key)]
			return decide.Result{Events: []events.Data{&events.Scheduled{
				PlacementRef: p.Ref(), Generation: p.Generation, Policy: p.Schedule.Policy, Wanted: 2,
				Removed: []events.Drop{{Reason: events.DropPolicy, Clusters: p.Scheduled()[:1]}},
			}}}
		},
	})
	report, err := Replay(log.all(), next...)
	if err != nil || report.Own.Decisions != 0 || report.Others.Differing != 1 {
		t.Fatalf("got %+v, %v", report, err)
	}
	if len(report.Moves) == 0 || report.Moves[0].Service != "rebalancer" || report.Moves[0].Subject != "web" || report.Cursor.Seq != uint64(len(log)) {
		t.Errorf("the moves after %s are %+v", report.Cursor, report.Moves)
	}
}

func export(t *testing.T, log memory, ending string) *File {
	var text []byte
	for _, e := range log {
		text = append(e.AppendJSON(text), ending...)
	}
	path := filepath.Join(t.TempDir(), "log.jsonl")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := OpenFile(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func TestEveryEditAndOmissionIsFound(t *testing.T) {
	log, _ := record(t, deciders.All())
	replay := func(log memory) (*Report, error) {
		return Replay(Reader{export(t, log, "\r\n\r\n")}.Replay(t.Context(), events.ReplayOptions{}))
	}
	whole, err := replay(log)
	if err != nil || whole.Vouched != uint64(len(log)-1) {
		t.Fatalf("the whole log: %+v, %v", whole, err)
	}
	for i := 1; i < len(log)-1; i++ {
		edited, swapped := slices.Clone(log), slices.Clone(log)
		edited[i] = new(*log[i])
		edited[i].Author = "someone else"
		swapped[i], swapped[i+1] = log[i+1], log[i]
		for name, damaged := range map[string]memory{"edited": edited, "swapped": swapped, "missing": slices.Concat(log[:i], log[i+1:])} {
			if _, err := replay(damaged); !errors.Is(err, state.ErrDamaged) {
				t.Errorf("event %d %s: %v", i+1, name, err)
			}
		}
	}
	inside := slices.IndexFunc(log, func(e *events.Event) bool { return e.Remaining > 0 })
	if _, err := replay(log[:inside+1]); !errors.Is(err, state.ErrDamaged) {
		t.Errorf("cut off inside a commit: %v", err)
	}
}

func TestANamespaceSeesOnlyItsPartOfAReport(t *testing.T) {
	entries := []events.Progress{{Placement: "web"}, {Placement: "team/mine"}, {Placement: "other/theirs"}}
	drifts := events.Drifts{Cluster: "east", Drifts: []events.Drift{
		{Placement: "other/theirs", Object: events.ObjectDiff{Key: "ConfigMap/other/a"}},
		{Placement: "team/mine", Object: events.ObjectDiff{Key: "ConfigMap/team/a"}},
	}}
	for _, c := range []struct {
		data    events.Data
		visible bool
	}{
		{&events.Progressed{Entries: entries}, true},
		{&events.DriftDetected{Drifts: drifts}, true},
		{&events.Progressed{Entries: entries[:1]}, false},
		{&events.ClustersLost{Clusters: []string{"east"}}, false},
		{&events.ObjectDeleted{Key: "Namespace/team"}, false},
	} {
		e := &events.Event{Data: c.data}
		if err := e.Encode(); err != nil {
			t.Fatal(err)
		}
		seen, err := confine(e, "team")
		if err != nil || (seen != nil) != c.visible {
			t.Errorf("%s: got %v, %v", e.Raw, seen, err)
		} else if c.visible && (strings.Count(string(seen.Raw), `"placement"`) != 1 || !strings.Contains(string(seen.Raw), "team/mine")) {
			t.Errorf("%s is shown as %s", e.Raw, seen.Raw)
		}
	}
}

func TestLoneCarriageReturnsDoNotHideEvents(t *testing.T) {
	log, _ := record(t, deciders.All())
	path := filepath.Join(t.TempDir(), "log.jsonl")
	if err := os.WriteFile(path, log[1].AppendJSON(append(log[0].AppendJSON(nil), '\r')), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenFile(path); err == nil || !strings.Contains(err.Error(), "carriage return") {
		t.Errorf("got %v", err)
	}
}

func (memory) Origin(context.Context) (base.Origin, error) { return base.Origin{}, nil }
