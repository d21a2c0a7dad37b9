package scheduler_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/scheduler"
	schedulerfacts "github.com/pennant-fleet/pennant/services/scheduler/facts"
	"github.com/pennant-fleet/pennant/services/selector"
)

type member struct{ name, zone, tier string }

func (m member) join(f *simtest.Fleet) {
	f.Join(m.name, map[string]string{"zone": m.zone, "tier": m.tier})
}

func drawMember(t *rapid.T, name string) member {
	return member{name, rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "zone"), rapid.SampledFrom([]string{"gold", "silver", "tin"}).Draw(t, "tier")}
}

func drawMembers(t *rapid.T) []member {
	members := make([]member, rapid.IntRange(1, 10).Draw(t, "clusters"))
	for i := range members {
		members[i] = drawMember(t, fmt.Sprint("m", i))
	}
	return members
}

func fleetOf(t simtest.T, members []member) *simtest.Fleet {
	f := simtest.New(t, selector.Decider, scheduler.Decider)
	for _, m := range members {
		m.join(f)
	}
	return f
}

const notTin = `requiredDuringSchedulingIgnoredDuringExecution: {clusterSelectorTerms: [
  {labelSelector: {matchExpressions: [{key: tier, operator: NotIn, values: [tin]}]}}]}`

func pickN(n, maxSkew, weight int) string {
	return fmt.Sprintf(`{placementType: PickN, numberOfClusters: %d, failover: {afterSeconds: 60},
 topologySpreadConstraints: [{topologyKey: zone, maxSkew: %d}],
 affinity: {clusterAffinity: {%s, preferredDuringSchedulingIgnoredDuringExecution: [
  {weight: %d, preference: {labelSelector: {matchLabels: {tier: gold}}}}]}}}`, n, maxSkew, notTin, weight)
}

func drawPolicy(t *rapid.T) string {
	return pickN(rapid.IntRange(0, 8).Draw(t, "n"), rapid.IntRange(1, 2).Draw(t, "maxSkew"), rapid.IntRange(-1, 1).Draw(t, "weight"))
}

func TestTheOrderOfJoiningDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members, policy := drawMembers(t), drawPolicy(t)
		first, second := fleetOf(t, members), fleetOf(t, rapid.Permutation(members).Draw(t, "order"))
		setPolicy(first, policy)
		setPolicy(second, policy)
		if a, b := summary(first)+explain(first, nil, ""), summary(second)+explain(second, nil, ""); a != b {
			t.Fatalf("one order gives\n%s\nand another\n%s", a, b)
		}
	})
}

func TestSpreadHoldsAsAPlacementGrowsAndShrinks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members, maxSkew := drawMembers(t), rapid.IntRange(1, 2).Draw(t, "maxSkew")
		f, usable := fleetOf(t, members), map[string]int{}
		for _, m := range members {
			if m.tier != "tin" {
				usable[m.zone]++
			}
		}
		for _, n := range rapid.SliceOfN(rapid.IntRange(0, 9), 1, 5).Draw(t, "sizes") {
			setPolicy(f, pickN(n, maxSkew, 1))
			picked, counts := f.State.Placements[web].Scheduled(), map[string]int{}
			for _, name := range picked {
				counts[f.State.Clusters[name].Labels["zone"]]++
			}
			most := 0
			for zone, have := range usable {
				most += min(have, slices.Min(slices.Collect(maps.Values(usable)))+maxSkew)
				for other := range usable {
					if counts[zone]-counts[other] > maxSkew {
						t.Fatalf("the counts %v break the skew %d", counts, maxSkew)
					}
				}
			}
			if len(picked) != min(n, most) {
				t.Fatalf("picked %v of %d, where %d fit", picked, n, most)
			}
		}
	})
}

func TestEvictionsNeverBreakTheBudget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, n := fleetOf(t, drawMembers(t)), rapid.IntRange(1, 6).Draw(t, "n")
		setPolicy(f, fmt.Sprintf("{placementType: PickN, numberOfClusters: %d}", n))
		needed := rapid.IntRange(0, n).Draw(t, "needed")
		setBudget(f, rapid.SampledFrom([]string{fmt.Sprintf("{minAvailable: %d}", needed), fmt.Sprintf("{maxUnavailable: %d}", n-needed)}).Draw(t, "budget"))
		cluster := rapid.SampledFrom(f.State.ClusterNames())
		t.Repeat(map[string]func(*rapid.T){
			"release":  func(*rapid.T) { release(f) },
			"converge": func(*rapid.T) { release(f); f.Converge() },
			"cordon":   func(t *rapid.T) { setTaints(f, cluster.Draw(t, "cluster"), "[{key: a, effect: NoSchedule}]") },
			"evict": func(t *rapid.T) {
				before := available(f)
				evict(f, rapid.SliceOfN(cluster, 1, 4).Draw(t, "clusters")...)
				if after := available(f); after < min(before, needed) {
					t.Fatalf("%d available became %d, under a budget of %d", before, after, needed)
				}
				if len(schedulerfacts.Of(f.State).Evictions.Waiting) > 0 {
					t.Fatalf("unjudged: %v", schedulerfacts.Of(f.State).Evictions.Waiting)
				}
			},
		})
	})
}

func available(f *simtest.Fleet) (n int) {
	for _, target := range f.State.Placements[web].Targets {
		if target.Phase() == events.PhaseAvailable {
			n++
		}
	}
	return n
}

// The scheduler looks only at the placements that a change may concern. If it
// overlooked one, a restart, which looks at all, would find work.
func TestNoChangeIsOverlooked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := fleetOf(t, drawMembers(t))
		policy := rapid.Custom(drawPolicy)
		if rapid.Bool().Draw(t, "pickAll") {
			policy = rapid.SampledFrom([]string{"{}", "affinity: {clusterAffinity: {" + notTin + "}}"})
		}
		setPolicy(f, policy.Draw(t, "policy"))
		name := rapid.SampledFrom([]string{"m0", "m1", "m2", "new"})
		existing := func(act func(name string)) func(*rapid.T) {
			return func(t *rapid.T) {
				if name := name.Draw(t, "cluster"); f.State.Clusters[name] != nil {
					act(name)
				}
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"policy":  func(t *rapid.T) { setPolicy(f, policy.Draw(t, "policy")) },
			"release": func(*rapid.T) { release(f) },
			"wait":    func(*rapid.T) { f.Must(f.Advance(time.Minute)) },
			"join":    func(t *rapid.T) { drawMember(t, name.Draw(t, "cluster")).join(f) },
			"leave":   existing(func(name string) { f.Delete(events.ClusterKey(name)) }),
			"lose":    existing(func(name string) { f.Emit("members", &events.ClustersLost{Clusters: []string{name}}) }),
			"return":  existing(func(name string) { f.Observe(name, events.Facts{Healthy: true}) }),
			"taint":   existing(func(name string) { setTaints(f, name, "[{key: a, effect: NoSchedule}]") }),
			"evict":   existing(func(name string) { evict(f, name) }),
			"lack":    existing(func(name string) { serves(f, []string{name}, "{v1: [Namespace]}") }),
			"need":    func(*rapid.T) { f.Apply("{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: shop}}") },
			"spare": func(*rapid.T) {
				if f.State.Objects["Secret/shop/s"] != nil {
					f.Delete("Secret/shop/s")
				}
			},
			"untaint": existing(func(name string) { setTaints(f, name, "[]") }),
			"": func(t *rapid.T) {
				if missed := scheduler.Decider.Decide(f.State, string(web), f.Now).Events; len(missed) > 0 {
					if d := missed[0].(*events.Scheduled); len(d.Picked)+len(d.Removed) > 0 || d.Wanted != f.State.Placements[web].Schedule.Wanted {
						t.Fatalf("overlooked: %+v", d)
					}
				}
			},
		})
	})
}
