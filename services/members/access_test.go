package members_test

import (
	"cmp"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// client is a member's credentials in the hands of a plain NATS client.
type client struct {
	*nats.Conn
	wire.Agent
	session string
	probes  *nats.Subscription
	asked   int
}

type credentials struct {
	Cluster           string
	Seed, Certificate []byte
}

func (a *agent) credentials() credentials {
	var stored struct{ Current credentials }
	check(json.Unmarshal(a.identity(), &stored))
	return stored.Current
}

func publicKey(seed []byte) ed25519.PublicKey {
	return ed25519.NewKeyFromSeed(seed).Public().(ed25519.PublicKey)
}

// dial names one key, signs with another and shows a pass. It takes the servers in turn.
func (h *hub) dial(named, signing []byte, pass wire.Pass) (*nats.Conn, error) {
	urls := h.bus.URLs("")
	h.dialled++
	conn, err := nats.Connect(urls[h.dialled%len(urls)], must(events.TrustBus(h.busOptions.Keys.CAPEM(), nil)),
		nats.Nkey(string(must(nkeys.Encode(nkeys.PrefixByteUser, publicKey(named)))), func(nonce []byte) ([]byte, error) {
			return ed25519.Sign(ed25519.NewKeyFromSeed(signing), nonce), nil
		}),
		nats.Token(pass.Encode()), nats.NoReconnect(), nats.Timeout(patience), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	h.t.Cleanup(conn.Close)
	return conn, err
}

func (a *agent) connect(h *hub) *client {
	c := a.credentials()
	return &client{Conn: must(h.dial(c.Seed, c.Seed, wire.Pass{Certificate: c.Certificate})), Agent: wire.NewAgent(c.Cluster, publicKey(c.Seed))}
}

// takeOver stops an agent, and opens a session in its place.
func (a *agent) takeOver(h *hub) *client {
	a.stop()
	c := a.connect(h)
	c.begin("plain")
	must(ask[wire.Welcome](c, wire.KindHello, wire.Hello{Release: version.Release, Protocols: wire.Protocols, Cursor: a.Cursor()}))
	return c
}

// begin starts a session that answers the hub's probes, and ends the one before.
func (c *client) begin(session string) {
	if c.probes != nil {
		check(c.probes.Unsubscribe())
	}
	alive := wire.Request{Agent: c.Agent, Kind: wire.KindHeartbeat, Session: session, ID: wire.ProbeID}
	c.session, c.probes = session, must(c.Subscribe(alive.Answer(), func(*nats.Msg) { _ = c.Publish(alive.Subject(), nil) }))
}

func (c *client) request(kind wire.Kind) wire.Request {
	c.asked++
	return wire.Request{Agent: c.Agent, Kind: kind, Session: cmp.Or(c.session, "plain"), ID: fmt.Sprint(c.asked)}
}

func ask[Answer, Question any](c *client, kind wire.Kind, question Question) (Answer, error) {
	return send[Answer](c, kind, &nats.Msg{Data: must(json.Marshal(question))})
}

func send[Answer any](c *client, kind wire.Kind, msg *nats.Msg) (Answer, error) {
	request := c.request(kind)
	sub := must(c.SubscribeSync(request.Answer()))
	defer func() { _ = sub.Unsubscribe() }()
	msg.Subject = request.Subject()
	for range 60 {
		check(c.PublishMsg(msg))
		if answer, err := sub.NextMsg(time.Second); err == nil {
			return wire.DecodeAnswer[Answer](answer.Data)
		}
	}
	panic("no answer to " + msg.Subject)
}

func wantFailure(t *testing.T, what string, err error, code wire.Code) {
	t.Helper()
	if failure := new(wire.Failure); !errors.As(err, &failure) || failure.Code != code {
		t.Errorf("%s: got %v, want a failure with the code %s", what, err, code)
	}
}

func wantDenied(t *testing.T, conn *nats.Conn, publish, subscribe []string) {
	t.Helper()
	denied := func(text string) {
		check(conn.Flush())
		if err := conn.LastError(); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%s was allowed (%v)", text, err)
		}
	}
	for _, subject := range publish {
		check(conn.Publish(subject, []byte("{}")))
		denied(fmt.Sprintf("Publish to %q", subject))
	}
	for _, subject := range subscribe {
		must(conn.SubscribeSync(subject))
		denied(fmt.Sprintf("Subscription to %q", subject))
	}
}

func TestWhoIsAdmitted(t *testing.T) {
	onEachBus(t, func(t *testing.T, h *hub) {
		east, west := h.join("east").credentials(), h.join("west").credentials()
		foreign := must(newHub(t).busOptions.Keys.SignAgent("east", publicKey(east.Seed), time.Hour))
		for name, c := range map[string]struct {
			named, signing []byte
			pass           wire.Pass
		}{
			"a peer's certificate":              {east.Seed, east.Seed, wire.Pass{Certificate: west.Certificate}},
			"a peer's certificate and key name": {west.Seed, east.Seed, wire.Pass{Certificate: west.Certificate}},
			"another hub's certificate":         {east.Seed, east.Seed, wire.Pass{Certificate: foreign}},
			"a certificate that the log lacks":  {east.Seed, east.Seed, wire.Pass{Certificate: must(h.busOptions.Keys.SignAgent("west", publicKey(east.Seed), time.Hour))}},
			"a token that was never issued":     {east.Seed, east.Seed, wire.Pass{Cluster: "east", Token: "guess"}},
			"a token for a cluster that is not": {east.Seed, east.Seed, wire.Pass{Cluster: "*", Token: "guess"}},
			"nothing":                           {east.Seed, east.Seed, wire.Pass{}},
		} {
			if _, err := h.dial(c.named, c.signing, c.pass); !errors.Is(err, nats.ErrAuthorization) {
				t.Errorf("%s: %v", name, err)
			}
		}

		// A token's holder may ask for a certificate for its own key, and no more.
		seed, agent := make([]byte, ed25519.SeedSize), wire.NewAgent("east", publicKey(east.Seed))
		joining := &client{Agent: wire.NewAgent("east", publicKey(seed))}
		joining.Conn = must(h.dial(seed, seed, wire.Pass{Cluster: "east", Token: h.issue("east", time.Hour).Token}))
		wantDenied(t, joining.Conn, []string{joining.request(wire.KindHello).Subject()}, []string{events.MemberSubject("east"), agent.Inbox() + ".>"})
		_, err := ask[wire.Enrolled](joining, wire.KindEnrol, wire.Enrol{Key: publicKey(seed)})
		wantFailure(t, "renewing without having joined", err, wire.CodeRevoked)
		_, err = ask[wire.Enrolled](joining, wire.KindEnrol, wire.Enrol{Key: publicKey(east.Seed)})
		wantFailure(t, "asking for the present agent's certificate", err, wire.CodeInvalid)
	})
}

func TestAMemberIsConfined(t *testing.T) {
	onEachBus(t, func(t *testing.T, h *hub) {
		eastAgent, westAgent := h.join("east"), h.join("west")
		ref := vault.NewRef()
		check(h.vault.Store(t.Context(), vault.Values{ref: "d2VzdA=="}))
		h.apply(secretYAML, "theirs", events.SealedToken(ref))
		h.place("ours", "one", "east")
		h.place("theirs", "one", "west")
		h.awaitPhase("ours", "east", events.PhaseAvailable)
		h.awaitPhase("theirs", "west", events.PhaseAvailable)
		east, west, theirs := eastAgent.takeOver(h), westAgent.connect(h), westAgent.Assignments()["theirs"]
		before := h.runner.Cursor()

		wantDenied(t, east.Conn, []string{
			west.request(wire.KindReport).Subject(), west.Notices(), events.MemberSubject("west"), events.MemberSubject("east"),
			events.PublishSubject("admin"), "log.members", "$JS.API.STREAM.MSG.GET." + eventlog.StreamName, "$SYS.REQ.USER.AUTH",
			"$SYS.REQ.SERVER.PING", "members.gone",
		}, []string{
			events.MemberSubject("west"), events.MemberSubjects, west.Inbox() + ".>", "pennant.private.east.>", wire.Requests,
			events.PublishSubjects, "log.>", "_INBOX.>", ">",
		})

		for _, id := range []events.PlacementID{"ours", "theirs"} {
			for _, object := range theirs.Objects {
				_, err := ask[wire.Fetched](east, wire.KindFetch, wire.Fetch{Wanted: map[events.PlacementID][]events.Digest{id: {object.Digest}}})
				wantFailure(t, "fetching "+string(object.Key), err, wire.CodeStale)
			}
		}

		// Neither a reply subject nor a header takes the hub's answer elsewhere.
		for _, reply := range []string{events.MemberSubject("west"), west.Notices(), "log.members"} {
			peer := h.watch(reply)
			must(send[wire.Fetched](east, wire.KindFetch, &nats.Msg{Reply: reply, Header: nats.Header{"Nats-Msg-Id": {"x"}}, Data: []byte("{}")}))
			check(h.bus.Fleet.Flush())
			if n, _, _ := peer.Pending(); n != 0 {
				t.Errorf("the hub answered on %s", reply)
			}
		}

		must(send[wire.Receipt](east, wire.KindReport, &nats.Msg{Data: fmt.Appendf(nil, `{"counter": 1, "cluster": "west", "labels": {"env": "prod"},
			"outcomes": [{"placement": "theirs", "release": %d, "clusters": ["west"], "outcome": {"phase": "Degraded"}}],
			"differences": [{"placement": "theirs", "state": "Held", "object": {"key": "Secret/theirs/key"}}],
			"upgrades": [{"seq": 1, "cluster": "west"}]}`, theirs.Release)}))
		check(h.runner.Sync(t.Context()))
		if after := h.runner.Cursor(); after != before {
			t.Errorf("the member added %d events to the log", after.Seq-before.Seq)
		}

		must(send[wire.Receipt](east, wire.KindReport, &nats.Msg{Data: []byte(
			`{"counter": 2, "facts": {"name": "west", "labels": {"env": "prod"}, "properties": {"env": "prod"}}}`)}))
		if own, peer := h.cluster("east"), h.cluster("west"); len(own.Labels) != 0 || own.Facts.Healthy || !peer.Facts.Healthy {
			t.Errorf("east is now %+v and west %+v", own, peer)
		}
	})
}

func TestReportsAreBounded(t *testing.T) {
	onEachBus(t, func(t *testing.T, h *hub) {
		member, west := h.join("east"), h.join("west")
		h.place("shop", "one", "east", "west")
		h.awaitPhase("shop", "east", events.PhaseAvailable)
		east, release := member.takeOver(h), member.Assignments()["shop"].Release
		report := func(counter int, message string) error {
			outcome := events.PlacementOutcome{Placement: "shop", Release: release, Outcome: events.Outcome{Phase: events.PhaseDegraded, Message: message}}
			_, err := ask[wire.Receipt](east, wire.KindReport, wire.Report{Counter: uint64(counter), MemberReport: events.MemberReport{Outcomes: []events.PlacementOutcome{outcome}}})
			return err
		}

		wantFailure(t, "a large report", report(1, strings.Repeat("x", wire.MaxRequest)), wire.CodeInvalid)
		for _, body := range badReports {
			_, err := send[wire.Receipt](east, wire.KindReport, &nats.Msg{Data: []byte(body)})
			wantFailure(t, body, err, wire.CodeInvalid)
		}

		check(report(1, "first"))
		check(report(1, "repeated"))
		if outcome := h.awaitPhase("shop", "east", events.PhaseDegraded); outcome.Message != "first" {
			t.Errorf("a repeated counter was recorded: %v", outcome)
		}

		var err error
		for counter := 2; err == nil && counter < 500; counter++ {
			err = report(counter, fmt.Sprint("flap ", counter))
		}
		wantFailure(t, "flapping", err, wire.CodeSlowDown)

		// A flood gets the member shut out, and its peer is served as before.
		eventually(t, "the flood is cut off", func() bool {
			for range 2000 {
				_ = east.Publish(east.request(wire.KindHeartbeat).Subject(), make([]byte, 4096))
			}
			return east.Flush() != nil
		})
		c := member.credentials()
		if _, err := h.dial(c.Seed, c.Seed, wire.Pass{Certificate: c.Certificate}); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("reconnecting after a flood: %v", err)
		}
		h.place("other", "one", "west")
		west.awaitValue("other", "one")
		h.await("west has reported", func(s *state.State) bool { return inStep(s, "west", west.Member) })
	})
}

var badReports = []string{
	`not JSON`,
	`{"counter": 1, "differences": [{"state": "Held", "object": {"since": "2030-01-01T00:00:00+24:00"}}]}`,
	`{"counter": 1, "outcomes": [{"outcome": {"phase": "Applied", "statuses": [{"status": ` + strings.Repeat("[", 101) + strings.Repeat("]", 101) + `}]}}]}`,
	`{"counter": 1, "outcomes": [{"outcome": {"phase": "Splendid"}}]}`,
	`{"counter": 1, "differences": [{"state": "Odd"}]}`,
	`{"counter": 1, "facts": {"kubernetes": "v1\u001b[2J"}}`,
	`{"counter": 1, "facts": {"capacity": {"cpu": "1e-999999999"}}}`,
	`{"counter": 1, "FACTS": {"Available": {"cpu": 1e999999999}}, "facts": {}}`,
	`{"counter": 1, "facts": {"properties": {"cost": "1e999999999"}}}`,
}
