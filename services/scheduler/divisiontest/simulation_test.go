package divisiontest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/scheduler"
)

// world is a fleet whose clusters run pods. A pod that is told to go stops at once,
// and a new one is ready only when its cluster reports.
type world struct {
	*simtest.Fleet
	t        *rapid.T
	clusters []string
	replicas int
	ready    map[string]int32
	// cpus is each cluster's size. A fleet that has lost clusters may lack room.
	cpus int
	// scaling is set while a new count may take pods away.
	scaling bool
}

func (w *world) sent(cluster string) int32 {
	if p := w.State.Placements[shop]; p != nil {
		share, _ := p.Share(cluster, web)
		return share
	}
	return 0
}

// observe fails the test if a commit takes ready pods away and leaves too few.
func (w *world) observe(change *state.Change) {
	var before, after int32
	for _, cluster := range w.clusters {
		if w.State.Clusters[cluster].Reachable() {
			before += w.ready[cluster]
			w.ready[cluster] = min(w.ready[cluster], w.sent(cluster))
			after += w.ready[cluster]
		}
	}
	if after < before && int(after) < w.replicas && !w.scaling {
		w.t.Fatalf("%s leaves %d of %d replicas ready", change.Events[0].Type, after, w.replicas)
	}
}

func (w *world) report(cluster string) {
	if w.State.Clusters[cluster].Reachable() && w.State.ReleasedTo(shop, cluster) != nil {
		w.ready[cluster] = w.sent(cluster)
		w.Report(shop, events.Outcome{Phase: events.PhaseAvailable}, cluster)
		w.Observe(cluster, withRoom(max(0, w.cpus-int(w.ready[cluster]))))
	}
}

func (w *world) calm() {
	for range 3 * len(w.clusters) {
		for _, cluster := range w.clusters {
			w.report(cluster)
		}
		w.Must(w.Advance(time.Minute))
	}
}

func (w *world) policy() string {
	draw := func(label string, values ...string) string { return rapid.SampledFrom(values).Draw(w.t, label) }
	return fmt.Sprintf("policy: {failover: {afterSeconds: 60}, %s %s replicas: {%s, minPerCluster: %s, moveUnavailable: {afterSeconds: 40}}}",
		w.pick(), draw("rebalance", "", "rebalance: {afterSeconds: 20},"),
		draw("division", "division: Capacity", "division: Packed", "division: Weighted",
			"division: Weighted, weights: [{clusterSelector: {}, weight: 1}, {clusterSelector: {matchLabels: {zone: a}}, weight: 3}]"),
		draw("minimum", "0", "1", "2"))
}

func (w *world) pick() string {
	if len(w.clusters) < 5 {
		return ""
	}
	return "placementType: PickN, numberOfClusters: " + rapid.SampledFrom([]string{"2", "3"}).Draw(w.t, "clusters") + ","
}

// Whatever happens, the hub never takes ready pods away while too few others are ready, and
// ends with exactly the count. The shares in the log add up at every moment.
func TestReplicasMoveWithoutADip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{Fleet: simtest.New(t, deciders...), t: t, replicas: rapid.IntRange(0, 30).Draw(t, "replicas"), ready: map[string]int32{}}
		w.cpus = rapid.SampledFrom([]int{16, 40}).Draw(t, "cpus")
		for i := range rapid.IntRange(2, 5).Draw(t, "fleet") {
			name := fmt.Sprint("c", i)
			w.Join(name, map[string]string{"zone": string(rune('a' + i%2))})
			w.Observe(name, withRoom(w.cpus))
			w.clusters = append(w.clusters, name)
		}
		w.Apply(place("shop", w.policy()) + "---\n" + deployment("shop", w.replicas, "v1"))
		w.OnCommit = w.observe
		for range rapid.IntRange(1, 25).Draw(t, "steps") {
			w.step(rapid.SampledFrom(w.clusters).Draw(t, "cluster"))
			division := w.State.Placements[shop].Dividing.Find(w.State.Placements[shop].Newest().Index, web)
			sum := division.Unplaced
			for _, share := range division.Counts[0].Shares {
				sum += share
			}
			if int(sum) != w.replicas {
				t.Fatalf("the shares add up to %d of %d: %+v", sum, w.replicas, division)
			}
		}
		w.recover()
		var sum int32
		for _, cluster := range w.clusters {
			sum += w.sent(cluster)
		}
		if report := rollout.Describe(w.State, w.State.Placements[shop], w.Now); int(sum) != w.replicas || report.Phase != rollout.Complete {
			t.Fatalf("it ends with %s\n%s %s", sent(w.Fleet, shop), report.Phase, report.Obstacle)
		}
	})
}

// recover brings every cluster back, and lets all finish.
func (w *world) recover() {
	for _, cluster := range w.clusters {
		w.comeBack(cluster)
	}
	w.calm()
	send(w.Fleet, scheduler.Rebalance, scheduler.RebalanceRequest{Placement: shop}) // Clusters that failed are tried again.
	w.calm()
	w.Converge()
}

// comeBack ends a silence. The cluster still runs what it had, up to what it has been told since.
func (w *world) comeBack(cluster string) {
	w.ready[cluster] = min(w.ready[cluster], w.sent(cluster))
	w.Observe(cluster, withRoom(max(0, w.cpus-int(w.ready[cluster]))))
}

func (w *world) step(cluster string) {
	switch step := rapid.SampledFrom(strings.Fields("report report report report wait fail lose return rebalance policy image scale restart")).Draw(w.t, "step"); step {
	case "report":
		w.report(cluster)
	case "wait":
		w.Must(w.Advance(45 * time.Second))
	case "fail":
		if w.State.Clusters[cluster].Reachable() && w.sent(cluster) > 0 {
			w.ready[cluster] = rapid.Int32Range(0, w.sent(cluster)-1).Draw(w.t, "available")
			unavailable(w.Fleet, cluster, web, events.Replicas{Available: w.ready[cluster], Unschedulable: true})
		}
	case "lose":
		w.Emit("members", &events.ClustersLost{Clusters: []string{cluster}})
	case "return":
		w.comeBack(cluster)
	case "rebalance":
		send(w.Fleet, scheduler.Rebalance, scheduler.RebalanceRequest{Placement: shop})
	case "policy":
		w.Apply(place("shop", w.policy()))
	case "image":
		w.Apply(deployment("shop", w.replicas, fmt.Sprint("v", w.State.Cursor.Seq)))
	case "scale":
		w.scale(rapid.IntRange(0, 30).Draw(w.t, "replicas"))
	case "restart":
		w.RestartFromCheckpoint()
	}
}

// scale changes the count in a fleet at rest, where no cluster may move the other way.
func (w *world) scale(replicas int) {
	w.recover()
	before, change := map[string]int32{}, replicas-w.replicas
	for _, cluster := range w.clusters {
		before[cluster] = w.sent(cluster)
	}
	w.replicas, w.scaling = replicas, true
	w.Apply(deployment("shop", replicas, "v1"))
	w.calm()
	w.scaling = false
	for _, cluster := range w.clusters {
		if moved := int(w.sent(cluster) - before[cluster]); moved*change < 0 {
			w.t.Fatalf("a change of %d moves %s by %d", change, cluster, moved)
		}
	}
}
