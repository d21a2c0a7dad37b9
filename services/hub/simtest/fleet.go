// Package simtest drives deciders in tests, from Go or from a transcript, with
// stand-ins for the api service and the members.
package simtest

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/sim"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// Start is the time at which every fleet begins, a Monday.
var Start = time.Date(2030, time.January, 7, 9, 0, 0, 0, time.UTC)

// T is the part of testing.T and rapid.T that a fleet needs.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Fleet is a simulated hub. Its methods settle the deciders before returning.
type Fleet struct {
	*sim.Sim
	T T
	// opening holds the events with which the log began.
	opening []*events.Event
}

// New returns an empty fleet whose log is at this release's feature level.
func New(t T, deciders ...decide.Decider) *Fleet {
	return open(t, deciders, &events.LogCreated{Log: "test"}, &events.LevelRaised{Level: version.Level})
}

// AtLevel1 returns an empty fleet whose log is as an upgrade from v0.1.0 leaves it.
func AtLevel1(t T, deciders ...decide.Decider) *Fleet {
	return open(t, deciders, &events.LogCreated{Log: "test"})
}

func open(t T, deciders []decide.Decider, first ...events.Data) *Fleet {
	f := &Fleet{Sim: sim.New(state.New(), Start, append([]decide.Decider{window.Recorder}, deciders...)...), T: t}
	f.OnCommit = func(change *state.Change) { f.opening = change.Events }
	f.Emit("api", first...)
	f.OnCommit = nil
	return f
}

// Must fails the test on an error.
func (f *Fleet) Must(err error) {
	f.T.Helper()
	if err != nil {
		f.T.Fatalf("%v", err)
	}
}

// Emit appends one commit from a service.
func (f *Fleet) Emit(source string, data ...events.Data) {
	f.T.Helper()
	commit := make([]*events.Event, len(data))
	for i := range data {
		commit[i] = &events.Event{Data: data[i]}
		if source == "api" {
			commit[i].Author = "tester"
		}
	}
	f.Must(f.Append(source, commit...))
	f.Must(f.Settle())
}

// Apply stores YAML documents as one batch. Unlike the api service, it neither
// validates nor adds defaults.
func (f *Fleet) Apply(documents string) {
	f.T.Helper()
	f.Emit("api", f.Applied(documents)...)
}

// Applied returns the events that Apply would append.
func (f *Fleet) Applied(documents string) (data []events.Data) {
	f.T.Helper()
	reader := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(documents)))
	for {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return data
		}
		f.Must(err)
		obj := new(unstructured.Unstructured)
		f.Must(yaml.Unmarshal(document, &obj.Object))
		if obj.Object != nil {
			data = append(data, f.applied(obj))
		}
	}
}

func (f *Fleet) applied(obj *unstructured.Unstructured) *events.ObjectApplied {
	self := f.manifest(obj)
	applied := &events.ObjectApplied{Key: self.Key}
	switch group := self.Key.Group(); {
	case group == placement.Group && strings.HasSuffix(obj.GetKind(), "Envelope"):
		contents, _ := obj.Object["data"].(map[string]any)
		for _, name := range state.SortedKeys(contents) {
			applied.Placed = append(applied.Placed, f.manifest(&unstructured.Unstructured{Object: contents[name].(map[string]any)}))
		}
	case group != placement.Group && group != cluster.Group && group != "pennant.dev":
		applied.Placed = []events.Manifest{self}
	}
	uid, generation := fmt.Sprintf("uid-%d-%s", f.State.Cursor.Seq, obj.GetName()), int64(1)
	if old := f.State.Objects[self.Key]; old != nil {
		var stored map[string]any
		f.Must(json.Unmarshal(old.JSON, &stored))
		uid, generation = old.UID, old.Generation
		if !reflect.DeepEqual(stored["spec"], obj.Object["spec"]) {
			generation++
		}
	}
	obj.SetUID(types.UID(uid))
	obj.SetGeneration(generation)
	applied.Object = f.manifest(obj).Body
	return applied
}

func (f *Fleet) manifest(obj *unstructured.Unstructured) events.Manifest {
	manifest, err := events.NewManifest(obj)
	f.Must(err)
	return manifest
}

// Delete removes objects as one batch.
func (f *Fleet) Delete(keys ...events.Key) {
	f.T.Helper()
	var data []events.Data
	for _, key := range keys {
		if f.State.Objects[key] == nil {
			f.T.Fatalf("cannot delete %s: no such object", key)
		}
		data = append(data, &events.ObjectDeleted{Key: key})
	}
	f.Emit("api", data...)
}

// Join registers or relabels a cluster, and has its agent report in healthy.
func (f *Fleet) Join(name string, labels map[string]string) {
	f.T.Helper()
	obj := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
	if old := f.State.Objects[events.ClusterKey(name)]; old != nil {
		f.Must(json.Unmarshal(old.JSON, &obj.Object))
	}
	obj.SetAPIVersion(cluster.Group + "/" + cluster.Version)
	obj.SetKind(cluster.KindMemberCluster)
	obj.SetName(name)
	all := map[string]string{cluster.NameLabel: name}
	maps.Copy(all, labels)
	obj.SetLabels(all)
	f.Emit("api", f.applied(obj))
	if f.State.Clusters[name].Joined.IsZero() {
		f.Observe(name, events.Facts{Healthy: true})
	}
}

// Observe has a cluster's agent report facts, which also ends its silence.
func (f *Fleet) Observe(name string, facts events.Facts) {
	f.T.Helper()
	f.Emit("members", &events.ClustersObserved{Clusters: []events.Observation{{Name: name, Facts: facts}}})
}

// Report has clusters report on their current release of a placement, or on its
// withdrawal for the phases of one. With none named, all reachable clusters do
// that have not said so yet. It returns how many reported.
func (f *Fleet) Report(id events.PlacementID, outcome events.Outcome, clusters ...string) int {
	f.T.Helper()
	named := len(clusters) > 0
	if !named {
		clusters = f.State.ClusterNames()
	}
	progressed := new(events.Progressed)
	for _, name := range clusters {
		release, last := f.current(id, name, outcome.Phase)
		if release != 0 && (named || f.State.Clusters[name].Reachable() && !reflect.DeepEqual(last, &outcome)) {
			progressed.Entries = append(progressed.Entries, events.Progress{Placement: id, Release: release, Outcome: outcome, Clusters: []string{name}})
		} else if named {
			f.T.Fatalf("%s has nothing of %s to report on", name, id)
		}
	}
	if len(progressed.Entries) > 0 {
		f.Emit("members", progressed)
	}
	return len(progressed.Entries)
}

func (f *Fleet) current(id events.PlacementID, cluster string, phase events.Phase) (release uint64, last *events.Outcome) {
	if phase == events.PhaseRemoved || phase == events.PhaseRemoving {
		if leftover := f.State.Leftovers[id][cluster]; leftover != nil && !leftover.Deferred {
			return leftover.Release, leftover.Outcome
		}
	} else if p := f.State.Placements[id]; p != nil && p.Targets[cluster] != nil {
		return p.Targets[cluster].Release, p.Targets[cluster].Outcome
	}
	return 0, nil
}

// Converge has every reachable cluster succeed at all that it is given, until
// nothing more is released or withdrawn. The clock stands still.
func (f *Fleet) Converge() {
	f.T.Helper()
	for reported := 1; reported > 0; {
		reported = 0
		for _, id := range state.SortedKeys(f.State.Leftovers) {
			reported += f.Report(id, events.Outcome{Phase: events.PhaseRemoved})
		}
		for _, id := range state.SortedKeys(f.State.Placements) {
			reported += f.Report(id, events.Outcome{Phase: events.PhaseAvailable})
		}
	}
}
