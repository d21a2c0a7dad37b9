package members

import (
	"math"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
)

// withRoom takes pairs of a number of nodes and their free CPU.
func withRoom(pairs ...int) events.Facts {
	var group events.NodeGroup
	for i := 0; i < len(pairs); i += 2 {
		group.Free = append(group.Free, events.FreeNodes{Nodes: pairs[i], Resources: map[string]int64{"cpu": int64(pairs[i+1])}})
	}
	return events.Facts{Healthy: true, Nodes: []events.NodeGroup{group}}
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
