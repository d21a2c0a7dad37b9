package members_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/porttest"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner/runnertest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
)

func (a *agent) identity() []byte { return must(a.LoadIdentity(context.Background())) }

func TestAJoinTokenWorksOnce(t *testing.T) {
	onEachBus(t, func(t *testing.T, h *hub) {
		file := h.register("east")
		first := newAgent(t).start(link.Options{Join: file.Encode()})
		h.awaitCluster("east", "has joined", (*state.Cluster).Reachable)
		second := newAgent(t).start(link.Options{Join: file.Encode()})

		h.register("west")
		expired := newAgent(t).start(link.Options{Join: h.issue("west", -time.Second).Encode()})
		replaced := h.register("north")
		borrowed := h.issue("north", time.Hour)
		borrowed.Cluster = "west"
		late, borrower := newAgent(t).start(link.Options{Join: replaced.Encode()}), newAgent(t).start(link.Options{Join: borrowed.Encode()})

		for a, why := range map[*agent]string{second: "used by another agent", expired: "token expired", late: "replaced", borrower: "refuses"} {
			a.awaitSaying(why)
		}
		second.awaitSaying("msg=stopped")
		h.place("shop", "one", "east")
		first.awaitValue("shop", "one")
		if n := len(logged[*events.AgentsEnrolled](h)); n != 1 || len(second.Assigned()) != 0 {
			t.Errorf("%d agents enrolled", n)
		}
		if bytes.Contains(first.identity(), []byte(file.Token)) || strings.Contains(second.said(), file.Token) {
			t.Error("the token was stored or logged")
		}
	})
}

// crashingStore stops the agent when it saves its certificate.
type crashingStore struct {
	link.IdentityStore
	saves atomic.Int32
}

func (s *crashingStore) SaveIdentity(ctx context.Context, identity []byte) error {
	if s.saves.Add(1) > 1 {
		return errors.New("the disk is gone")
	}
	return s.IdentityStore.SaveIdentity(ctx, identity)
}

func TestAnInterruptedJoinCanBeRetried(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	file, east := h.register("east"), newAgent(t)
	east.start(link.Options{Join: file.Encode(), Store: &crashingStore{IdentityStore: east}})
	east.awaitSaying("the disk is gone")
	east.stop()
	east.start(link.Options{Join: file.Encode()})
	h.awaitCluster("east", "has joined", (*state.Cluster).Reachable)
	if n := len(logged[*events.AgentsEnrolled](h)); n != 1 {
		t.Errorf("%d enrolments", n)
	}
}

func TestCertificatesAreRenewed(t *testing.T) {
	t.Parallel()
	const lifetime = 4 * time.Second
	h := newHub(t, func(h *hub) { h.lifetime = lifetime })
	east := h.join("east")
	first := east.identity()
	eventually(t, "the certificate is renewed", func() bool { return !bytes.Equal(first, east.identity()) })

	// The agent is away past the expiry, and its clock says that all is well.
	east.stop()
	time.Sleep(lifetime)
	check(east.SaveIdentity(t.Context(), bytes.Replace(east.identity(), []byte(`"renewAt":"2`), []byte(`"renewAt":"3`), 1)))
	east.start(link.Options{})
	h.place("shop", "one", "east")
	east.awaitValue("shop", "one")
}

func TestRemovingAClusterRevokesItsAgent(t *testing.T) {
	onEachBus(t, func(t *testing.T, h *hub) {
		old := h.join("east")
		h.place("shop", "one", "east")
		old.awaitValue("shop", "one")
		// This connection has no agent behind it that would close it politely.
		raw := old.connect(h)
		h.emit(&events.ObjectDeleted{Key: events.ClusterKey("east")})
		eventually(t, "the connection is dropped", raw.IsClosed)
		old.awaitSaying("the cluster was removed")

		successor := h.join("east")
		h.place("shop", "two", "east")
		successor.awaitValue("shop", "two")
		if !old.has("shop", "one") {
			t.Error("the cluster that left did not keep its workloads")
		}

		// A new join file takes the name from the agent that has it.
		old.stop()
		old.start(link.Options{Join: h.issue("east", time.Hour).Encode()})
		old.awaitValue("shop", "two")
		successor.awaitSaying("another agent has joined under its name")
	})
}

func TestAnotherClustersJoinFileIsNotUsed(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	east := h.join("east")
	east.stop()
	east.start(link.Options{Join: h.register("west").Encode()})
	east.awaitSaying("keeping the present identity")
	h.place("shop", "one", "east")
	east.awaitValue("shop", "one")
	if !h.cluster("west").Joined.IsZero() {
		t.Error("one member joined under two names")
	}
}

func TestTwoAgentsWithOneKeyAreNoticed(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	first, second := h.join("east"), newAgent(t)
	check(second.SaveIdentity(t.Context(), first.identity()))
	second.start(link.Options{})
	second.awaitSaying("two agents run with this cluster's key")
	h.awaitCluster("east", "is flagged", func(c *state.Cluster) bool { return c.Concerns[events.ConcernDuplicate] != "" })
	h.place("shop", "one", "east")
	first.awaitValue("shop", "one")
	if len(second.Assigned()) != 0 {
		t.Error("the second agent got work")
	}
	first.stop()
	second.awaitValue("shop", "one")
	h.awaitCluster("east", "is no longer flagged", func(c *state.Cluster) bool { return len(c.Concerns) == 0 })
}

func TestAnAgentOutsideTheWindowGetsNoWork(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	east := h.join("east")
	h.place("shop", "one", "east")
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	east.stop()
	east.start(link.Options{Release: "v99.0.0"})
	east.awaitSaying("upgrade the hub")
	h.awaitCluster("east", "is flagged", func(c *state.Cluster) bool { return c.Concerns[events.ConcernSkew] != "" })
	h.place("shop", "two", "east")
	time.Sleep(300 * time.Millisecond)
	if !east.has("shop", "one") {
		t.Error("the member did not keep what it had")
	}
	east.stop()
	east.start(link.Options{})
	east.awaitValue("shop", "two")
	if concerns := h.cluster("east").Concerns; len(concerns) != 0 {
		t.Errorf("concerns remain: %v", concerns)
	}
}

func TestAnAgentJoinsOverWebSocket(t *testing.T) {
	t.Parallel()
	h := newHub(t, func(h *hub) { h.busOptions.WebSocketListen = porttest.One(t) })
	east := h.join("east")
	h.place("shop", "one", "east")
	east.awaitValue("shop", "one")
	if !bytes.Contains(east.identity(), []byte("wss://")) {
		t.Error("the agent did not use WebSocket")
	}
}

func TestRevocationReachesEveryServer(t *testing.T) {
	t.Parallel()
	servers := bustest.StartCluster(t, 3)
	h := newHub(t, on(servers))
	east, west := h.join("east"), h.join("west")
	first, bystander := []*client{east.connect(h), east.connect(h), east.connect(h)}, west.connect(h)
	second := []*client{west.connect(h), west.connect(h), west.connect(h)}
	h.emit(&events.ObjectDeleted{Key: events.ClusterKey("east")})
	for _, conn := range first {
		eventually(t, "the connection is dropped", conn.IsClosed)
	}
	check(bystander.Flush())

	// A revocation that no replica lived to carry out is done by the next.
	h.stop()
	must(runnertest.Start(t, servers.Connect(t), 3).Submit(t.Context(), func(*state.State) ([]*events.Event, error) {
		return []*events.Event{{Data: &events.ObjectDeleted{Key: events.ClusterKey("west")}}}, nil
	}))
	h.start()
	for _, conn := range second {
		eventually(t, "the connection is dropped", conn.IsClosed)
	}
}
