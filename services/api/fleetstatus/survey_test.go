package fleetstatus

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/deciders"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

type stillHost struct{ *state.State }

func (h stillHost) Step(_ context.Context, work func(*state.State) []*state.Object) error {
	work(h.State)
	return nil
}

func (h stillHost) Read(read func(*state.State)) { read(h.State) }

func (stillHost) Definition(schema.GroupKind) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
		Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{}},
		Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
	}}}}
}

const webKey = "Deployment.apps/shop/web"

// shop is a fleet whose agents send no copies, as those of v0.1.0 do not.
type shop struct {
	*simtest.Fleet
	t *testing.T
}

func newShop(t *testing.T) shop {
	f := shop{simtest.New(t, deciders.All()...), t}
	f.Join("east", nil)
	f.Join("west", map[string]string{"small": "true"})
	f.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {replicas: 3}}`)
	return f
}

func (f shop) place(name, spec string) {
	f.Apply(fmt.Sprintf(`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: %s},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}], %s}}`, name, spec))
}

func (f shop) shows(text string) {
	f.t.Helper()
	if got := New(stillHost{f.State}).Status(f.State, f.State.Objects[webKey]); !strings.Contains(string(got), text) {
		f.t.Errorf("the status lacks %s: %s", text, got)
	}
}

func TestWhichClustersCount(t *testing.T) {
	f := newShop(t)
	f.place("compared", "strategy: {applyStrategy: {type: ReportDiff}}")
	f.shows("no placement applies this object")
	f.place("nowhere", "policy: {placementType: PickN, numberOfClusters: 0}")
	f.shows("its placement has no cluster for it")
	f.place("one", "policy: {placementType: PickFixed, clusterNames: [east]}")
	f.Report("one", events.Outcome{Phase: events.PhaseAvailable})
	f.shows(`"readyReplicas":3`)
	f.place("all", "")
	f.shows("ready on 1 of 2 clusters; west")

	f.Apply(`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ResourceOverride, metadata: {name: less, namespace: shop},
 spec: {resourceSelectors: [{group: apps, version: v1, kind: Deployment, name: web}],
 policy: {overrideRules: [{overrideType: Delete, clusterSelector: {clusterSelectorTerms: [{labelSelector: {matchLabels: {small: "true"}}}]}}]}}}`)
	f.shows(`"ready on 1 of 1 cluster"`)
	f.Emit("members", &events.ClustersLost{Clusters: []string{"east"}})
	f.shows(`"reason":"ClustersNotReady","message":"ready on 0 of 1 cluster; not reachable: east"`)
}

func TestAStatusThatIsMirroredInTheLogMustFitItsKind(t *testing.T) {
	f := newShop(t)
	f.place("one", "policy: {placementType: PickFixed, clusterNames: [east]}, strategy: {reportBackStrategy: {type: Mirror, destination: OriginalResource}}")
	for reported, want := range map[string]string{`{"replicas":2}`: `{"replicas":2}`, `{"replicas":"two"}`: `"replicas":3`} {
		f.Report("one", events.Outcome{Phase: events.PhaseAvailable, Statuses: []events.ObjectStatus{{Key: webKey, Status: []byte(reported)}}}, "east")
		f.shows(want)
	}

	f.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop}, spec: {replicas: 3, paused: true}}`)
	f.shows("east: it does not have this version yet")
}

func TestAnEditOfAnOverrideEndsTheOldHealthAtOnce(t *testing.T) {
	f := newShop(t)
	f.place("all", "")
	f.Converge()
	board := New(stillHost{f.State})
	board.Observe(f.State, nil)
	f.Must(board.round(t.Context()))
	var shown []bool
	f.OnCommit = func(change *state.Change) {
		board.Observe(f.State, change)
		shown = append(shown, strings.Contains(string(board.Status(f.State, f.State.Objects[webKey])), reasonReady))
		f.Must(board.round(t.Context()))
	}
	f.Apply(`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ResourceOverride, metadata: {name: more, namespace: shop},
 spec: {resourceSelectors: [{group: apps, version: v1, kind: Deployment, name: web}],
 policy: {overrideRules: [{clusterSelector: {}, jsonPatchOverrides: [{op: replace, path: /spec/replicas, value: 4}]}]}}}`)
	if len(shown) < 2 || slices.Contains(shown, true) {
		t.Errorf("after each commit the object read as ready: %v", shown)
	}
}

func TestADividedJobIsNotCompleteWithoutALostClustersPart(t *testing.T) {
	f := newShop(t)
	f.Apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: work, namespace: shop}, spec: {parallelism: 2, completions: 8}}`)
	f.place("all", "policy: {replicas: {division: Weighted}}")
	f.Report("all", events.Outcome{Phase: events.PhaseAvailable}, "east")
	f.Emit("members", &events.ClustersLost{Clusters: []string{"west"}})
	if got := f.jobStatus(); strings.Contains(got, "Complete") {
		t.Errorf("with half of the work undone: %s", got)
	}
	f.Report("all", events.Outcome{Phase: events.PhaseAvailable}, "west")
	if got := f.jobStatus(); !strings.Contains(got, "Complete") {
		t.Errorf("with all of the work done: %s", got)
	}
}

func TestADividedJobIsCompleteOnceALostPartHasRunElsewhere(t *testing.T) {
	f := newShop(t)
	f.Apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: work, namespace: shop}, spec: {parallelism: 2, completions: 8}}`)
	f.place("all", "policy: {failover: {afterSeconds: 2}, replicas: {division: Weighted}}")
	f.Join("north", nil)
	f.Emit("members", &events.ClustersLost{Clusters: []string{"west"}})
	f.Must(f.Advance(time.Minute))
	f.Converge()
	if got := f.jobStatus(); !strings.Contains(got, "Complete") {
		t.Errorf("with all of the work done: %s", got)
	}
}

func TestADividedJobNeedsThePartOfAClusterThatIsGone(t *testing.T) {
	for _, finished := range []bool{false, true} {
		f := newShop(t)
		f.Apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: work, namespace: shop}, spec: {parallelism: 2, completions: 8}}`)
		f.place("all", "policy: {replicas: {division: Weighted}}")
		if finished {
			f.Converge()
		}
		f.Delete(events.ClusterKey("west"))
		f.Converge()
		if got := f.jobStatus(); strings.Contains(got, "Complete") != finished {
			t.Errorf("west had finished: %t, and the status is %s", finished, got)
		}
	}
}

func (f shop) jobStatus() string {
	return string(New(stillHost{f.State}).Status(f.State, f.State.Objects["Job.batch/shop/work"]))
}

func TestARefusedVersionIsNotMirroredAsTheOneBefore(t *testing.T) {
	f := newShop(t)
	f.place("one", "policy: {placementType: PickFixed, clusterNames: [east]}, strategy: {reportBackStrategy: {type: Mirror, destination: OriginalResource}}")
	board, web := New(stillHost{f.State}), f.State.Objects[webKey]
	board.record(f.State, wire.Request{Agent: wire.Agent{Cluster: "east"}}, &wire.Copies{Anew: true, Groups: []wire.CopyGroup{{
		Status:  wire.Status{Health: wire.HealthUnapplied, JSON: `{"readyReplicas":3}`},
		Objects: map[events.Key]wire.Origin{webKey: {Placement: "one", Digest: web.Placed[0].Digest}},
	}}})
	if got := string(board.Status(f.State, web)); !strings.Contains(got, "it could not be applied") {
		t.Errorf("the status is %s", got)
	}
}
