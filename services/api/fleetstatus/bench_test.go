package fleetstatus

import (
	"flag"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/deciders"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

var placements = flag.Int("placements", 100, "how many placements the benchmark puts on each of its 1,000 clusters")

// BenchmarkEveryStatusChanges times a round in which every Deployment's status is worked out again.
func BenchmarkEveryStatusChanges(b *testing.B) {
	f := simtest.New(b, deciders.All()...)
	for i := range 1000 {
		f.Join(fmt.Sprint("member-", i), nil)
	}
	for i := range *placements {
		f.Apply(strings.ReplaceAll(`{apiVersion: v1, kind: Namespace, metadata: {name: NS}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: NS}, spec: {replicas: 3}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: NS},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: NS}]}}`, "NS", fmt.Sprint("app-", i)))
	}
	s := f.State
	for id, p := range s.Placements {
		available := events.Progress{Placement: id, Release: p.Targets["member-0"].Release, Clusters: s.ClusterNames(), Outcome: events.Outcome{Phase: events.PhaseAvailable}}
		f.Emit("members", &events.Progressed{Entries: []events.Progress{available}})
	}
	group := wire.CopyGroup{Status: wire.Status{Pods: wire.Pods{Wanted: 3, All: 3, Updated: 3, Ready: 3, Available: 3}}, Objects: map[events.Key]wire.Origin{}}
	for _, key := range s.OfKind("Deployment.apps") {
		group.Objects[key] = wire.Origin{Placement: events.PlacementID(key.Namespace()), Digest: s.Objects[key].Placed[0].Digest}
	}
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	board, before := New(stillHost{s}), heap()
	for name := range s.Clusters {
		board.record(s, wire.Request{Agent: wire.Agent{Cluster: name}}, &wire.Copies{Anew: true, Groups: []wire.CopyGroup{group}})
	}
	for b.Loop() {
		board.Observe(s, nil)
		f.Must(board.round(b.Context()))
	}
	b.ReportMetric(heap()-before, "MiB")
	if status := board.Status(s, s.Objects["Deployment.apps/app-0/web"]); !strings.Contains(string(status), "ready on 1000 of 1000") {
		b.Fatalf("the status is %s", status)
	}
}
