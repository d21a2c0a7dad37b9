package members_test

import (
	"encoding/json"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

func isLost(c *state.Cluster) bool { return !c.Lost.IsZero() }

func TestSilence(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	east, _ := h.join("east"), h.join("west")
	lastHeard := must(h.bus.WatchHeartbeats())
	hellos := h.watch("pennant.agent.east.*.hello.>")
	h.apply(clusterYAML, "east", 1)
	h.apply(clusterYAML, "west", 1)
	must(hellos.NextMsg(patience))
	must(h.watch("pennant.agent.east.*.heartbeat.>").NextMsg(patience))
	before := h.runner.Cursor().Seq
	east.stop()
	h.awaitCluster("east", "is lost", isLost)
	if n := h.runner.Cursor().Seq - before; n != 1 {
		t.Errorf("one loss, and west's heartbeats, took %d events", n)
	}

	if !lastHeard("west").After(lastHeard("east")) {
		t.Errorf("west was last heard at %s and east at %s", lastHeard("west"), lastHeard("east"))
	}

	// The hub is away for longer than west may be silent.
	h.stop()
	time.Sleep(6 * time.Second)
	h.start()
	time.Sleep(1500 * time.Millisecond)
	if lost := logged[*events.ClustersLost](h); len(lost) != 1 || !isLost(new(h.cluster("east"))) {
		t.Errorf("want east still lost and west never, got %d losses", len(lost))
	}
	if len(logged[*events.ListeningResumed](h)) == 0 {
		t.Error("the hub's absence counts towards east's failover")
	}
	east.start(link.Options{})
	h.awaitCluster("east", "is back", (*state.Cluster).Reachable)
}

func TestOnlyMaterialChangesAreRecorded(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	east := h.join("east").takeOver(h)
	for i, c := range []struct {
		healthy   bool
		available string
		recorded  bool
	}{{true, "50", true}, {true, "50000m", false}, {true, "50600m", false}, {true, "51200m", true}, {false, "51200m", true}} {
		before := h.runner.Cursor()
		must(ask[wire.Receipt](east, wire.KindReport, wire.Report{Counter: uint64(i + 1), MemberReport: events.MemberReport{Facts: &events.Facts{
			Healthy:     c.healthy,
			Allocatable: map[string]resource.Quantity{"cpu": resource.MustParse("100")},
			Available:   map[string]resource.Quantity{"cpu": resource.MustParse(c.available)},
		}}}))
		if recorded := h.runner.Cursor() != before; recorded != c.recorded {
			t.Errorf("%+v: recorded is %t", c, recorded)
		}
	}
}

func TestAHeartbeatRevealsALostLastMessage(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	member := h.join("east")
	east := member.takeOver(h)
	h.place("shop", "one", "east")
	h.await("shop is released", func(s *state.State) bool { return s.ReleasedTo("shop", "east") != nil })
	notices := must(east.SubscribeSync(east.Notices()))
	check(east.Publish(east.request(wire.KindHeartbeat).Subject(), must(json.Marshal(wire.Heartbeat{Cursor: member.Cursor()}))))
	var head events.Cursor
	check(json.Unmarshal(must(notices.NextMsg(patience)).Data, &head))
	if head.Position != h.cluster("east").Stream {
		t.Errorf("the notice names %v", head)
	}
	welcome := must(ask[wire.Welcome](east, wire.KindHello, wire.Hello{Release: version.Release, Protocols: wire.Protocols, Cursor: member.Cursor()}))
	if update := welcome.Update; update.Snapshot || update.Cursor != head || len(update.Assignments) != 1 {
		t.Errorf("want only what was missed, got %+v", update)
	}
}
