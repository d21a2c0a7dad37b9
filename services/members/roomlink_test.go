package members_test

import (
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

func TestTheFirstPlacementThatCountsRoomBringsItUpToDate(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	h.emit(&events.LevelRaised{Level: 2})
	east := h.join("east")
	facts := h.cluster("east").Facts
	facts.Nodes = []events.NodeGroup{{Free: []events.FreeNodes{{Nodes: 3, Resources: map[string]int64{"cpu": 8000}}}}}
	east.Hub().Report(events.MemberReport{Facts: &facts})
	// Outcomes follow facts, so the hub has heard these once the placement is available.
	h.place("shop", "one", "east")
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	if nodes := h.cluster("east").Facts.Nodes; nodes != nil {
		t.Fatalf("the log has %v", nodes)
	}
	h.apply(`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: web},
 spec: {resourceSelectors: [], policy: {replicas: {division: Capacity}}}}`)
	h.awaitCluster("east", "has told its room", func(c *state.Cluster) bool { return len(c.Facts.Nodes) == 1 })
}
