package divisiontest

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/scheduler"
)

// largeFleet has 1,000 clusters, each with 60 nodes of 3 kinds in 12 states of fullness.
func largeFleet(t simtest.T) *simtest.Fleet {
	f, observed := simtest.New(t, deciders...), new(events.ClustersObserved)
	for i := range 1000 {
		name, facts := fmt.Sprintf("cluster-%04d", i), events.Facts{Healthy: true}
		f.Join(name, map[string]string{"zone": fmt.Sprint("z", i%4)})
		for kind := range 3 {
			group := events.NodeGroup{Labels: map[string]string{"pool": fmt.Sprint(kind)}}
			for state := range 4 {
				group.Free = append(group.Free, events.FreeNodes{Nodes: 5, Resources: map[string]int64{"cpu": int64(i%7+state) * 700, "memory": 8 << 30, "pods": 80}})
			}
			facts.Nodes = append(facts.Nodes, group)
		}
		observed.Clusters = append(observed.Clusters, events.Observation{Name: name, Facts: facts})
	}
	f.Emit("members", observed)
	return f
}

// placeAndMeasure places 20,000 replicas, and returns the bytes of JSON that each type of event has.
func placeAndMeasure(f *simtest.Fleet, name, policy string) map[string]int {
	sizes := map[string]int{}
	f.OnCommit = func(change *state.Change) {
		for _, e := range change.Events {
			text, err := json.Marshal(e.Data)
			f.Must(err)
			sizes[e.Type] += len(text)
		}
	}
	f.Apply(place(name, policy) + "---\n" + deployment(name, 20_000, "v1"))
	f.OnCommit = nil
	return sizes
}

var (
	scheduledType = new(events.Scheduled).EventType()
	dividedType   = new(events.Divided).EventType()
	releasedType  = new(events.Released).EventType()
)

func TestADivisionStoresAboutWhatAScheduleDoes(t *testing.T) {
	f := largeFleet(t)
	sizes := placeAndMeasure(f, "shop", "policy: {replicas: {division: Capacity}}")
	if sizes[dividedType] == 0 || sizes[dividedType] > sizes[scheduledType]*5/4 || sizes[releasedType] > sizes[scheduledType]*5/4 {
		t.Errorf("the events have these sizes: %v", sizes)
	}
	p, shares := f.State.Placements[shop], map[int32]bool{}
	for name := range p.Targets {
		share, _ := p.Share(name, web)
		shares[share] = true
	}
	if len(p.Variants) != 1+len(shares) {
		t.Errorf("there are %d variants for %d different shares", len(p.Variants), len(shares))
	}
}

// BenchmarkDivide measures the scheduler's decision that divides a Deployment afresh
// over 1,000 clusters, on each of which another placement has just been promised room.
func BenchmarkDivide(b *testing.B) {
	for _, division := range []string{"Weighted", "Capacity", "Packed"} {
		b.Run(division, func(b *testing.B) {
			f := largeFleet(b)
			placeAndMeasure(f, "other", "policy: {replicas: {division: Capacity}}")
			sizes := placeAndMeasure(f, "shop", "policy: {replicas: {division: "+division+"}}")
			// The schedule that answers an edit is folded, and the division that follows it is held back.
			f.Delay = func(service string) bool {
				return service == "scheduler" && !f.State.Placements[shop].SchedulePending()
			}
			f.Apply(place("shop", "policy: {replicas: {division: "+division+", minPerCluster: 1}}"))
			for b.Loop() {
				if _, divided := scheduler.Decider.Decide(f.State, string(shop), f.Now).Events[0].(*events.Divided); !divided {
					b.Fatal("no division")
				}
			}
			b.ReportMetric(float64(sizes[dividedType]), "division-bytes")
			b.ReportMetric(float64(sizes[scheduledType]), "schedule-bytes")
		})
	}
}

// BenchmarkManyWorkloads measures the same for a placement of 50 Deployments, each of which takes room from the next.
func BenchmarkManyWorkloads(b *testing.B) {
	f, documents := largeFleet(b), []string{place("shop", "policy: {replicas: {division: Capacity}}")}
	for i := range 50 {
		documents = append(documents, strings.Replace(deployment("shop", 1000, "v1"), "name: web", fmt.Sprint("name: web", i), 1))
	}
	f.Delay = func(service string) bool {
		return service == "scheduler" && !f.State.Placements[shop].SchedulePending()
	}
	f.Apply(strings.Join(documents, "---\n"))
	for b.Loop() {
		if _, divided := scheduler.Decider.Decide(f.State, string(shop), f.Now).Events[0].(*events.Divided); !divided {
			b.Fatal("no division")
		}
	}
}
