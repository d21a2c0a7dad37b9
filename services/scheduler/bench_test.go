package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

// BenchmarkDecide measures the first decision for one placement in a fleet of 10,000.
func BenchmarkDecide(b *testing.B) {
	f := simtest.New(b, selector.Decider)
	for i := range 10_000 {
		f.Join(fmt.Sprint("m", i), map[string]string{"zone": fmt.Sprint(i % 20), "group": fmt.Sprint("g", i%100), "tier": []string{"gold", "silver", "tin"}[i%3]})
	}
	for _, bench := range []struct{ name, policy string }{
		{"PickAll/100", "affinity: {clusterAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {clusterSelectorTerms: [{labelSelector: {matchLabels: {group: g7}}}]}}}"},
		{"PickAll/10000", "{}"},
		{"PickN/100", "{placementType: PickN, numberOfClusters: 100}"},
		{"PickN/100/spread", pickN(100, 1, 1)},
		{"PickN/5000/spread", pickN(5000, 1, 1)},
	} {
		b.Run(bench.name, func(b *testing.B) {
			setPolicy(f, bench.policy)
			for b.Loop() {
				if len(scheduler.Decider.Decide(f.State, string(web), f.Now).Events) != 1 {
					b.Fatal("no decision")
				}
			}
		})
	}
}
