package members_test

import (
	"encoding/json"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/internal/version"
	"github.com/pennant-fleet/pennant/services/members"
)

// tap is a way to a NATS server on which nothing moves while it is locked.
type tap struct{ sync.RWMutex }

type tapped struct {
	net.Conn
	tap *tap
}

func (c tapped) Write(p []byte) (int, error) {
	c.tap.RLock()
	defer c.tap.RUnlock()
	return c.Conn.Write(p)
}

func (p *tap) to(t *testing.T, url string) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(tapped{to, p}, from)
		_ = to.Close()
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", strings.TrimPrefix(url, "tls://")); err == nil {
				go pipe(server, client)
				go pipe(client, server)
			}
		}
	}()
	return "tls://" + listener.Addr().String()
}

func TestADelayedReplicaWritesNoOlderReport(t *testing.T) {
	t.Parallel()
	for _, nextSession := range []string{"plain", "restarted"} {
		t.Run("then from the session "+nextSession, func(t *testing.T) {
			servers, line := bustest.StartCluster(t, 1), new(tap)
			slow := newHub(t, on(servers), func(h *hub) {
				h.busOptions.URL, h.busOptions.Advertise = line.to(t, servers.URL()), []string{servers.URL()}
			})
			member := slow.join("east")
			slow.place("shop", "one", "east")
			slow.awaitPhase("shop", "east", events.PhaseAvailable)
			east := member.takeOver(slow)
			report := func(counter uint64, phase events.Phase) wire.Report {
				outcome := events.PlacementOutcome{Placement: "shop", Release: member.Assignments()["shop"].Release, Outcome: events.Outcome{Phase: phase}}
				return wire.Report{Counter: counter, MemberReport: events.MemberReport{Outcomes: []events.PlacementOutcome{outcome}}}
			}
			hello := func() {
				must(ask[wire.Welcome](east, wire.KindHello, wire.Hello{Release: version.Release, Protocols: wire.Protocols, Cursor: member.Cursor()}))
			}
			wantPhases := func(h *hub, want ...events.Phase) {
				t.Helper()
				check(h.runner.Sync(t.Context()))
				var got []events.Phase
				for _, progress := range logged[*events.Progressed](h) {
					got = append(got, progress.Entries[0].Outcome.Phase)
				}
				if !slices.Equal(got, want) {
					t.Fatalf("the log has the reports %v; want %v", got, want)
				}
			}

			// The replica takes a report, and stalls before it has written it.
			stalled, resume := make(chan struct{}), make(chan struct{})
			go func() {
				_, _ = slow.runner.Writer(members.Name).Write(t.Context(), func(*state.State) ([]*events.Event, error) {
					close(stalled)
					<-resume
					return nil, nil
				})
			}()
			<-stalled
			older := east.request(wire.KindReport)
			answer := must(east.SubscribeSync(older.Answer()))
			check(east.Publish(older.Subject(), must(json.Marshal(report(1, events.PhaseAvailable)))))
			// Requests are taken in order, so any answer to this one shows that it has the report.
			_, _ = ask[struct{}](east, wire.KindClaims, "")
			line.Lock()
			wake := sync.OnceFunc(func() { line.Unlock(); close(resume) })
			defer wake()

			// Another replica takes over, and learns that the cluster has broken.
			other := newHub(t, on(servers), func(h *hub) { h.deciders = nil })
			east.begin(nextSession)
			hello()
			must(ask[wire.Receipt](east, wire.KindReport, report(1, events.PhaseAvailable)))
			must(ask[wire.Receipt](east, wire.KindReport, report(2, events.PhaseDegraded)))
			wake()
			must(answer.NextMsg(patience))
			wantPhases(other, events.PhaseAvailable, events.PhaseDegraded)

			// A replica that starts later knows as much, should NATS have held the report up.
			slow.stop()
			other.stop()
			other.start()
			hello()
			must(ask[wire.Receipt](east, wire.KindReport, report(1, events.PhaseAvailable)))
			must(ask[wire.Receipt](east, wire.KindReport, report(3, events.PhaseApplied)))
			wantPhases(other, events.PhaseAvailable, events.PhaseDegraded, events.PhaseApplied)
		})
	}
}
