package members

import (
	"math"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
)

const dividedByRoom = `{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: web},
 spec: {resourceSelectors: [], policy: {replicas: {division: Capacity}}}}`

// withRoom takes pairs of a number of nodes and their free CPU.
func withRoom(pairs ...int) events.Facts {
	var group events.NodeGroup
	for i := 0; i < len(pairs); i += 2 {
		group.Free = append(group.Free, events.FreeNodes{Nodes: pairs[i], Resources: map[string]int64{"cpu": int64(pairs[i+1])}})
	}
	return events.Facts{Healthy: true, Nodes: []events.NodeGroup{group}}
}

func TestRoomIsRecordedWhenItMatters(t *testing.T) {
	tainted := withRoom(3, 8000)
	tainted.Nodes[0].Taints = []events.NodeTaint{{Key: "gpu", Effect: "NoSchedule"}}
	for name, c := range map[string]struct {
		old, now events.Facts
		moved    bool
	}{
		"a small pod":               {withRoom(3, 8000), withRoom(2, 8000, 1, 7900), false},
		"a large pod":               {withRoom(3, 8000), withRoom(2, 8000, 1, 4000), true},
		"the same sum in one place": {withRoom(3, 2000), withRoom(1, 6000, 2, 0), true},
		"a taint":                   {withRoom(3, 8000), tainted, true},
		"the first report":          {events.Facts{Healthy: true}, withRoom(3, 8000), true},
		"churn in a large cluster":  {withRoom(1000, 4000, 1000, 2000), withRoom(5, 16000, 990, 4000, 1005, 2000), false},
	} {
		f := simtest.New(t)
		f.Join("east", nil)
		f.Observe("east", c.old)
		recorded := func() bool {
			b := newBatch()
			b.observe(f.State, f.State.Clusters["east"], c.now, nil)
			return len(b.commit()) > 0
		}
		if recorded() {
			t.Errorf("%s is recorded, though no placement counts room", name)
		}
		f.Apply(dividedByRoom)
		if recorded() != c.moved {
			t.Errorf("%s: recorded is %t", name, !c.moved)
		}
	}
}

func TestLevel1HoldsNoRoom(t *testing.T) {
	f, b := simtest.AtLevel1(t), newBatch()
	f.Join("east", nil)
	facts := withRoom(3, 8000)
	facts.Kubernetes = "v1.99.0"
	b.observe(f.State, f.State.Clusters["east"], facts, nil)
	if err := f.State.Features.Admit(b.commit()); err != nil || len(b.commit()) != 1 {
		t.Errorf("got %v and %d events", err, len(b.commit()))
	}
}

func TestImpossibleRoomIsRefused(t *testing.T) {
	long := withRoom(1, 1)
	long.Nodes[0].Labels = map[string]string{"pool": strings.Repeat("x", maxWord+1)}
	for _, facts := range []events.Facts{withRoom(0, 1), withRoom(1, -1), withRoom(1, math.MaxInt), withRoom(1, 1, math.MaxInt, 1), long} {
		if checkFacts(&facts, nil) == nil {
			t.Errorf("%v is taken", facts.Nodes)
		}
	}
}
