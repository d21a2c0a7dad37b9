package members_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

var fleetSize = flag.Int("fleet", 40, "the number of agents in TestAFleetSharesEvents")

// joinMany starts n agents at once, and waits until all have joined.
func (h *hub) joinMany(n int) (names []string, agents map[string]*agent) {
	var documents []string
	var tokens []events.Data
	files := map[string][]byte{}
	for i := range n {
		file := h.joinFile(fmt.Sprint("member-", i), time.Hour)
		names, files[file.Cluster] = append(names, file.Cluster), file.Encode()
		documents = append(documents, fmt.Sprintf(clusterYAML, file.Cluster, 60))
		tokens = append(tokens, &events.JoinTokenIssued{Cluster: file.Cluster, Sum: wire.TokenSum(file.Token), Expires: file.Expires})
	}
	h.apply("%s", strings.Join(documents, "\n---\n"))
	h.emit(tokens...)
	agents = map[string]*agent{}
	for name, file := range files {
		agents[name] = newAgent(h.t).start(link.Options{Join: file})
	}
	for _, name := range names {
		h.awaitCluster(name, "has joined", (*state.Cluster).Reachable)
	}
	return names, agents
}

func (h *hub) awaitFleet(agents map[string]*agent) {
	h.t.Helper()
	check(h.runner.Sync(h.t.Context()))
	for name, a := range agents {
		h.await(name+" is in step", func(s *state.State) bool {
			for _, p := range s.Placements {
				if p.Pending() {
					return false
				}
			}
			return inStep(s, name, a.Member)
		})
	}
}

func TestAFleetSharesEvents(t *testing.T) {
	t.Parallel()
	h, start := newHub(t), time.Now()
	step := func(what string) {
		t.Logf("%s: %s", what, time.Since(start))
		start = time.Now()
	}
	names, agents := h.joinMany(*fleetSize)
	step("joined")
	const placements = 10
	for i := range placements {
		h.place(fmt.Sprint("app-", i), "one", names...)
	}
	h.awaitFleet(agents)
	step("placed")
	if n := len(logged[*events.Progressed](h)); n > placements*len(names)/4 {
		t.Errorf("%d outcomes took %d events", placements*len(names), n)
	}
	step("read")
	h.stop()
	h.start()
	h.place("app-0", "two", names...)
	h.awaitFleet(agents)
	step("back after a restart")
	if len(logged[*events.ClustersLost](h))+len(logged[*events.ClustersHeld](h))+len(logged[*events.ClustersFlagged](h)) != 0 {
		t.Error("the restart was taken for a member's fault")
	}
}

func TestReplicasShareTheFleetThroughFaults(t *testing.T) {
	t.Parallel()
	servers := bustest.StartCluster(t, 3)
	replica := func(h *hub) { h.deciders = nil }
	h := newHub(t, on(servers))
	others := []*hub{newHub(t, on(servers), replica), newHub(t, on(servers), replica)}
	names, agents := h.joinMany(8)

	stream := h.watch(events.MemberSubjects)
	h.place("first", "one", names...)
	h.awaitFleet(agents)
	if n, _, _ := stream.Pending(); n >= 2*len(names) {
		t.Errorf("one release to %d clusters took %d messages", len(names), n)
	}

	random := rand.New(rand.NewPCG(1, 2))
	for i := range 30 {
		switch other, a := others[random.IntN(len(others))], agents[names[random.IntN(len(names))]]; random.IntN(5) {
		case 0:
			other.stop()
			other.start()
		case 1:
			a.stop()
			a.start(link.Options{})
		case 2:
			check(h.bus.Disconnect(t.Context(), func(name string) bool { return strings.HasPrefix(name, "agent/") && random.IntN(3) == 0 }))
		}
		h.place(fmt.Sprint("app-", random.IntN(4)), fmt.Sprint(i), names[random.IntN(len(names)):]...)
	}
	h.awaitFleet(agents)

	// A replica that is cut off says no goodbye.
	others[0].mute()
	h.place("first", "two", names...)
	h.awaitFleet(agents)
	if len(logged[*events.ClustersHeld](h)) != 0 {
		t.Error("a cluster was held")
	}
}

// mute stops a hub's members service without a word to the other replicas.
func (h *hub) mute() {
	h.muted.Store(true)
	h.bus.Close()
	h.stop()
}
