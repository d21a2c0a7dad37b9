package bundletest

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

var (
	clusters    = flag.Int("clusters", 1000, "how many simulated members the benchmark has")
	chartFolder = flag.String("chart", "", "a chart's folder for the benchmark, in place of the tests' own")
	benchValues = flag.String("values", `{tier: "${MEMBER-CLUSTER-NAME}"}`, "the benchmark's values, on one line")
)

// BenchmarkAChartPerCluster times the install of a chart on a fleet, from the
// apply until every member has it. Run it with -benchtime 1x.
func BenchmarkAChartPerCluster(b *testing.B) {
	f := newFleet(b)
	if *chartFolder == "" {
		f.git.Commit("Add the chart", chart)
	} else {
		f.must(os.CopyFS(filepath.Join(f.git.Dir, "app"), os.DirFS(*chartFolder)))
		f.git.Commit("Add the chart", nil)
	}
	for i := range *clusters {
		f.must(simulated.New(simulated.Options{}).Start(b.Context(), f.hub.Config, fmt.Sprintf("c-%d", i), nil))
	}
	f.await("the fleet to join", func() (joined bool) {
		f.hub.Runner.Read(func(s *state.State) {
			joined = !slices.ContainsFunc(s.ClusterNames(), func(name string) bool { return !s.Clusters[name].Reachable() })
		})
		return joined
	})
	before := len(f.run(0, "", "log -o json"))
	for b.Loop() {
		f.run(0, clusterBundle("  helm: {skipHooks: true, values: "+*benchValues+"}")+placement, "apply -f - --wait --timeout "+time.Hour.String())
	}
	b.ReportMetric(float64(len(f.run(0, "", "log -o json"))-before)/(1<<20), "log-MiB")
	f.hub.Runner.Read(func(s *state.State) {
		held, whole := 0, 0
		for digest := range s.ManifestUsers {
			held += s.Stored(digest).Weight()
		}
		for _, ref := range s.Placements["app"].Newest().Objects {
			whole += s.Stored(ref.Digest).Size()
		}
		b.ReportMetric(float64(held)/(1<<20), "manifests-MiB")
		b.ReportMetric(float64(whole**clusters)/(1<<20), "unshared-MiB")
	})
}
