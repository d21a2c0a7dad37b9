package logtest

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/cli"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/deciders"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/sim"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

var logLength = flag.Uint64("events", 1_000_000, "the length of the log that BenchmarkLongLog reads")

// BenchmarkLongLog times whole commands against a hub with a long log, over TLS.
func BenchmarkLongLog(b *testing.B) {
	h := hubtest.StartWith(b, hub.Options{Services: []string{"api"}})
	fill(b, h, *logLength)
	export := filepath.Join(b.TempDir(), "audit.jsonl")
	for _, command := range []string{
		"log --tail 20", "log --why LAST", "log --placement app-1", "log -o json", "log",
		"status --at MIDDLE", "status --at LAST", "diff app-1 --from LAST", "replay", "replay --verify", "replay --log FILE",
	} {
		b.Run(command, func(b *testing.B) {
			args := strings.NewReplacer("MIDDLE", fmt.Sprint(*logLength/2), "LAST", fmt.Sprint(*logLength), "FILE", export).Replace(command)
			for b.Loop() {
				out := io.Discard
				if command == "log -o json" {
					file := must(os.Create(export))(b)
					b.Cleanup(func() { must(0, file.Close())(b) })
					out = file
				}
				var errOut strings.Builder
				code := cli.Main(b.Context(), append(strings.Fields(args), "--kubeconfig", h.Kubeconfig), nil, out, &errOut)
				if code != 0 && (code != 1 || !strings.HasPrefix(command, "diff")) {
					b.Fatal(errOut.String())
				}
			}
		})
	}
}

const benchApp = `
{apiVersion: v1, kind: Namespace, metadata: {name: app-%[1]d}}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: app-%[1]d}
spec:
  resourceSelectors: [{group: "", version: v1, kind: Namespace, name: app-%[1]d}]
  policy: {placementType: PickN, numberOfClusters: 10}
  strategy: {rollingUpdate: {maxUnavailable: 100%%}}`

// fill edits a 1 KB ConfigMap of 100 placements in turn, each on 10 of 100
// clusters. The real deciders answer, and their events go into the hub's log.
func fill(b testing.TB, h *hubtest.Hub, length uint64) {
	var s *state.State
	must(0, await(h, func(live *state.State) bool {
		s = live.Clone()
		return len(s.Features.Processes) > 0
	}))(b)
	f := &simtest.Fleet{Sim: sim.New(s, s.Time, deciders.All()...), T: b}
	var batch []*events.Event
	f.OnCommit = func(change *state.Change) { batch = append(batch, change.Events...) }
	store := func() {
		var after uint64
		h.Runner.Read(func(live *state.State) { after = live.Written[batch[0].Source] })
		must(0, h.Runner.Await(b.Context(), must(h.Runner.Log.Append(b.Context(), after, batch))(b)))(b)
		batch = nil
	}
	for i := range 100 {
		f.Join(fmt.Sprint("member-", i), nil)
	}
	for i := range 100 {
		f.Apply(fmt.Sprintf(benchApp, i))
	}
	for edit := 0; s.Cursor.Seq < length; edit++ {
		if len(batch) > 2000 {
			store()
		}
		p := s.Placements[events.PlacementID(fmt.Sprint("app-", edit%100))]
		f.Apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app", "namespace": %q}, "data": {"edit": "%01000d"}}`, p.ID, edit))
		clusters := p.Scheduled()
		f.Emit("members", &events.Progressed{Entries: []events.Progress{{
			Placement: p.ID, Release: p.Targets[clusters[0]].Release, Outcome: events.Outcome{Phase: events.PhaseAvailable}, Clusters: clusters,
		}}})
	}
	store()
}
