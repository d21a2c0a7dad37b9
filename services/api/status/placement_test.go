package status_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/override"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

// releasedFleet has the placement "web" released to the clusters c0000, c0001 and so on.
func releasedFleet(t *testing.T, clusters int) *simtest.Fleet {
	f := simtest.New(t, selector.Decider, scheduler.Decider, override.Decider, rollout.Decider)
	var docs strings.Builder
	joined := &events.ClustersObserved{}
	for i := range clusters {
		fmt.Fprintf(&docs, "---\n{apiVersion: cluster.kubernetes-fleet.io/v1, kind: MemberCluster, metadata: {name: c%04d}, spec: {}}\n", i)
		joined.Clusters = append(joined.Clusters, events.Observation{Name: fmt.Sprintf("c%04d", i), Facts: events.Facts{Healthy: true}})
	}
	f.Apply(docs.String())
	f.Emit("members", joined)
	f.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: web}, spec: {resourceSelectors: [{version: v1, kind: Namespace, name: shop}]}}`)
	return f
}

func TestStatusStaysBoundedWhenEveryClusterFails(t *testing.T) {
	f, long := releasedFleet(t, 2000), strings.Repeat("x", 1<<14)
	outcome := events.Outcome{Phase: events.PhaseApplyFailed, Message: long}
	for i := range 100 {
		outcome.Problems = append(outcome.Problems, events.Problem{Key: events.NewKey("", "ConfigMap", "shop", fmt.Sprint(i)), Reason: "FailedToApply", Message: long})
	}
	p := f.State.Placements["web"]
	f.Emit("members", &events.Progressed{Entries: []events.Progress{{Placement: p.ID, Release: p.Targets["c0000"].Release, Outcome: outcome, Clusters: f.State.ClusterNames()}}})
	full := status.Placement(f.State, p, display.Full)
	text, err := json.Marshal(full)
	f.Must(err)
	if want := (placement.ClusterTotals{Selected: 2000, Failed: 2000, Listed: 100}); *full.ClusterTotals != want || len(text) > 1200<<10 {
		t.Errorf("%d bytes, with the totals %+v", len(text), *full.ClusterTotals)
	}
	if brief := status.Placement(f.State, p, display.Brief); !reflect.DeepEqual(brief.Conditions, full.Conditions) {
		t.Errorf("in brief, the conditions are %.500v", brief.Conditions)
	}
}

func TestALargePlacementListsTheClustersWithSomethingToTell(t *testing.T) {
	for clusters, want := range map[int]int{50: 50, 51: 10} {
		f := releasedFleet(t, clusters)
		f.Converge()
		f.Report("web", events.Outcome{Phase: events.PhaseAvailable, Drifts: []events.ObjectDiff{{Key: "Namespace/shop"}}}, "c0049")
		f.Report("web", events.Outcome{Phase: events.PhaseDegraded}, "c0048")
		listed, drifts := status.Placement(f.State, f.State.Placements["web"], display.Full).PlacementStatuses, 0
		for _, entry := range listed {
			drifts += len(entry.DriftedPlacements)
		}
		if len(listed) != want || listed[0].ClusterName != "c0048" || drifts != 1 {
			t.Errorf("of %d clusters, %d are listed, with %d drifts, and %s comes first", clusters, len(listed), drifts, listed[0].ClusterName)
		}
	}
}
