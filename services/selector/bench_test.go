package selector_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/services/hub/deciders"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
)

// BenchmarkSharedEdit edits one of 2,000 objects that 500 placements select, and reports
// how much more of the heap is in use afterwards.
func BenchmarkSharedEdit(b *testing.B) {
	const object = "{apiVersion: v1, kind: ConfigMap, metadata: {name: app-%d, namespace: shop}, data: {edit: '%d'}}"
	f := simtest.New(b, deciders.All()...)
	docs := []string{"{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"}
	for i := range 2000 {
		docs = append(docs, fmt.Sprintf(object, i, 0))
	}
	for i := range 500 {
		docs = append(docs, fmt.Sprintf(`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: p-%d},
 spec: {resourceSelectors: [{version: v1, kind: Namespace, name: shop}]}}`, i))
	}
	f.Apply(strings.Join(docs, "\n---\n"))
	inUse := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	before, edits := inUse(), 0
	for b.Loop() {
		edits++
		f.Apply(fmt.Sprintf(object, 0, edits))
	}
	b.ReportMetric((inUse()-before)/float64(edits), "kept-MiB/op")
	runtime.KeepAlive(f)
}
