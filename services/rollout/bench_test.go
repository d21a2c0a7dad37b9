package rollout_test

import (
	"fmt"
	"testing"

	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/rollout"
)

// BenchmarkRollout takes an edit to every cluster, through the fold and all the
// deciders. A staged one has three stages of 20, 30 and 50 percent, half at a time.
func BenchmarkRollout(b *testing.B) {
	for _, kind := range []struct{ name, strategy string }{
		{"rolling", "strategy: {}"}, {"staged", "strategy: {type: External, autoRun: {strategyName: rings}}"},
	} {
		for _, clusters := range []int{100, 10_000} {
			b.Run(fmt.Sprintf("%s/%d", kind.name, clusters), func(b *testing.B) {
				f := simtest.New(b, deciders...)
				for i := range clusters {
					f.Join(fmt.Sprint("c", i), map[string]string{"ring": rings[[]int{0, 0, 1, 1, 1, 2, 2, 2, 2, 2}[i%10]]})
				}
				stages := ""
				for _, ring := range rings {
					stages += fmt.Sprintf("{name: %s, labelSelector: {matchLabels: {ring: %[1]s}}, maxConcurrency: 50%%},", ring)
				}
				f.Apply(fleetObject("ClusterStagedUpdateStrategy", "rings", "stages: ["+stages+"]"))
				f.Apply(place(string(shop), kind.strategy))
				f.Converge()
				for edit := 0; b.Loop(); edit++ {
					f.Apply(config(string(shop), fmt.Sprint(edit)))
					f.Converge()
				}
				if report := rollout.Describe(f.State, f.State.Placements[shop], f.Now); report.Phase != rollout.Complete {
					b.Fatalf("the rollout is %s: %s", report.Phase, report.Obstacle)
				}
			})
		}
	}
}
