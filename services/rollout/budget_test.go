package rollout_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

var workloads = []string{"api", "db", "web"}

func deploymentKey(name string) events.Key { return events.NewKey("apps", "Deployment", "shop", name) }

func deployment(name, image string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: shop}, spec: {template: {spec: {containers: [{image: %q}]}}}}", name, image)
}

// ward is a fleet whose members run three Deployments. An image that begins with "bad" never
// starts, one that begins with "late" crashes after ten seconds, and a version of the
// ConfigMap that begins with "bad" breaks web. Anything else may be stuck for local reasons.
type ward struct {
	*simtest.Fleet
	t     *rapid.T
	limit int
	edits int
	// stuck holds "cluster/workload" for each that is broken whatever it is given.
	stuck map[string]bool
	// runs holds what each cluster has taken of its releases, and since when.
	runs map[string]map[string]running
	// harmed holds the clusters on which each revision has broken a workload that worked.
	harmed map[int]map[string]bool
}

type running struct {
	version string
	since   time.Time
}

func TestABadRevisionBreaksWorkingObjectsWithinTheBudgetOnly(t *testing.T) {
	for name, start := range map[string]func(*rapid.T) *simtest.Fleet{
		"level 1": func(t *rapid.T) *simtest.Fleet { return simtest.AtLevel1(t, deciders...) },
		"level 2": func(t *rapid.T) *simtest.Fleet { return simtest.New(t, deciders...) },
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			w := newWard(t, start(t))
			for range rapid.IntRange(5, 40).Draw(t, "steps") {
				w.step()
			}
			w.checkAFixArrives()
		}))
	}
}

func newWard(t *rapid.T, f *simtest.Fleet) *ward {
	w := &ward{
		Fleet: f, t: t, limit: rapid.IntRange(1, 3).Draw(t, "limit"), stuck: map[string]bool{},
		runs: map[string]map[string]running{}, harmed: map[int]map[string]bool{},
	}
	everywhere := rapid.SampledFrom(append([]string{""}, workloads...)).Draw(t, "stuck everywhere")
	for _, name := range clusterNames[:6] {
		w.Join(name, nil)
		w.stuck[name+"/"+everywhere] = true
		w.stuck[name+"/"+rapid.SampledFrom(append([]string{"", ""}, workloads...)).Draw(t, "stuck")] = true
	}
	w.writeAll()
	w.Apply(place(string(shop), fmt.Sprintf("strategy: {rollingUpdate: {maxUnavailable: %d}}", w.limit)))
	w.pass(5 * time.Second)
	return w
}

func (w *ward) version(quality string) string {
	w.edits++
	return fmt.Sprint(quality, w.edits)
}

func (w *ward) writeAll() {
	documents := []string{"{apiVersion: v1, kind: Namespace, metadata: {name: shop}}", config(string(shop), w.version("good"))}
	for _, name := range workloads {
		documents = append(documents, deployment(name, w.version("good")))
	}
	w.Apply(strings.Join(documents, "\n---\n"))
}

func (w *ward) step() {
	switch action := rapid.SampledFrom(strings.Fields("image image config pass pass pass report stick restart")).Draw(w.t, "action"); action {
	case "image":
		quality := rapid.SampledFrom([]string{"good", "bad", "late"}).Draw(w.t, "quality")
		w.Apply(deployment(rapid.SampledFrom(workloads).Draw(w.t, "workload"), w.version(quality)))
	case "config":
		w.Apply(config(string(shop), w.version(rapid.SampledFrom([]string{"good", "bad"}).Draw(w.t, "quality"))))
	case "pass":
		w.pass(time.Duration(rapid.IntRange(1, 20).Draw(w.t, "ticks")) * 5 * time.Second)
	case "report":
		w.report(rapid.SampledFrom(w.State.ClusterNames()).Draw(w.t, "cluster"))
	case "stick":
		// Only a cluster that is up to date is mended, so that nothing starts to work behind the hub's back.
		cluster := rapid.SampledFrom(w.State.ClusterNames()).Draw(w.t, "cluster")
		at := cluster + "/" + rapid.SampledFrom(workloads).Draw(w.t, "workload")
		w.stuck[at] = !w.stuck[at] || w.State.Placements[shop].Behind()
		w.report(cluster)
	case "restart":
		w.RestartFromCheckpoint()
	}
}

func (w *ward) pass(d time.Duration) {
	for end := w.Now.Add(d); w.Now.Before(end); w.Must(w.Advance(5 * time.Second)) {
		for _, name := range w.State.ClusterNames() {
			w.report(name)
		}
	}
}

// broken reports whether what a cluster runs keeps a workload from working, now or at some later time.
func (w *ward) broken(cluster, workload string, at time.Time) bool {
	image := w.runs[cluster][workload]
	return strings.HasPrefix(image.version, "bad") || strings.HasPrefix(image.version, "late") && at.Sub(image.since) >= 10*time.Second ||
		workload == "web" && strings.HasPrefix(w.runs[cluster]["app"].version, "bad")
}

// report has a cluster take its latest release and say how it is, and checks the rule.
func (w *ward) report(cluster string) {
	assignment, _ := w.State.Assignment(shop, cluster)
	eventually := w.Now.Add(time.Hour)
	worked := slices.DeleteFunc(slices.Clone(workloads), func(name string) bool {
		return w.runs[cluster] == nil || w.stuck[cluster+"/"+name] || w.broken(cluster, name, eventually)
	})
	w.take(cluster, assignment)
	outcome := events.Outcome{Phase: events.PhaseAvailable}
	for _, name := range workloads {
		if slices.Contains(worked, name) && w.broken(cluster, name, eventually) {
			harmed := w.harmed[assignment.Revision]
			state.Put(&harmed, cluster, true)
			w.harmed[assignment.Revision] = harmed
		}
		if w.stuck[cluster+"/"+name] || w.broken(cluster, name, w.Now) {
			outcome.Phase = events.PhaseApplied
			outcome.Problems = append(outcome.Problems, events.Problem{Key: deploymentKey(name), Applied: true, Reason: "ManifestNotAvailableYet"})
		}
	}
	if harmed := w.harmed[assignment.Revision]; len(harmed) > w.limit {
		w.t.Fatalf("revision %d has broken working objects on %v, with a budget of %d", assignment.Revision, slices.Sorted(maps.Keys(harmed)), w.limit)
	}
	if t := w.State.Placements[shop].Targets[cluster]; t.Outcome == nil || !slices.Equal(t.Outcome.Problems, outcome.Problems) {
		w.Report(shop, outcome, cluster)
	}
}

func (w *ward) take(cluster string, assignment events.Assignment) {
	runs := w.runs[cluster]
	for _, ref := range assignment.Objects {
		var object struct {
			Data struct{ Version string }
			Spec struct {
				Template struct {
					Spec struct{ Containers []struct{ Image string } }
				}
			}
		}
		w.Must(json.Unmarshal(w.State.Manifest(ref.Digest).Body, &object))
		version := object.Data.Version
		for _, container := range object.Spec.Template.Spec.Containers {
			version = container.Image
		}
		if runs[ref.Key.Name()].version != version {
			state.Put(&runs, ref.Key.Name(), running{version, w.Now})
		}
	}
	w.runs[cluster] = runs
}

// checkAFixArrives writes a revision that mends every workload, local troubles included.
func (w *ward) checkAFixArrives() {
	w.writeAll()
	p := w.State.Placements[shop]
	for range 60 {
		for name, t := range p.Targets {
			if t.Variant == p.Newest().Rendered[name] {
				maps.DeleteFunc(w.stuck, func(at string, _ bool) bool { return strings.HasPrefix(at, name+"/") })
			}
		}
		w.pass(5 * time.Second)
	}
	for name, t := range p.Targets {
		if t.Variant != p.Newest().Rendered[name] || !t.Up() {
			w.t.Fatalf("the fix has not reached %s: %s", name, describe(w.Fleet, nil, ""))
		}
	}
}
