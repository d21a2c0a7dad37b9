package link

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/tunnel"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

const (
	firstWait = time.Second
	lastWait  = 32 * time.Second
)

// requestIDs is shared by sessions, so a late answer never fits a new request.
var requestIDs atomic.Uint64

// session is one connection to the bus.
type session struct {
	// ctx ends with the connection, and its cause says why.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	conn     *nats.Conn
	identity *identity
	key      ed25519.PublicKey
	agent    wire.Agent
	id       string

	// welcomed is set while the hub accepts reports.
	welcomed atomic.Bool
	// stale asks the follower for a new hello.
	stale wake.Signal
	// denied is set if the server has refused a subject, as it does when the
	// hub's clock says that the certificate has expired.
	denied atomic.Bool

	mu    sync.Mutex
	calls map[string]*call
}

type call struct {
	parts  wire.Assembler
	answer chan []byte
	absent wake.Signal
}

// dialer lets ctx interrupt a connection that is being made.
type dialer struct {
	ctx     context.Context
	timeout time.Duration
}

func (d dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := tunnel.Dialer{Timeout: d.timeout}.DialContext(d.ctx, network, address)
	if err == nil {
		context.AfterFunc(d.ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

func openSession(ctx context.Context, id *identity, pass wire.Pass, name string, spread time.Duration) (*session, error) {
	private := ed25519.NewKeyFromSeed(id.Seed)
	s := &session{identity: id, key: private.Public().(ed25519.PublicKey), id: name, stale: wake.New(), calls: map[string]*call{}}
	s.agent = wire.NewAgent(id.Cluster, s.key)
	nkey, err := nkeys.Encode(nkeys.PrefixByteUser, s.key)
	if err != nil {
		return nil, err
	}
	trust, err := events.TrustBus([]byte(id.CA), id.URLs)
	if err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.conn, err = nats.Connect(strings.Join(id.URLs, ","), trust,
		nats.Nkey(string(nkey), func(nonce []byte) ([]byte, error) { return ed25519.Sign(private, nonce), nil }),
		nats.Token(pass.Encode()), nats.Name("pennant agent"),
		// Giving up on a busy hub wastes its work, so a larger fleet waits longer.
		nats.SetCustomDialer(dialer{s.ctx, 3*time.Second + spread}), nats.SkipHostLookup(), nats.Timeout(10*time.Second+4*spread),
		// A hub that has vanished is noticed within 90 s. Each ping wakes an idle one.
		nats.NoReconnect(), nats.PingInterval(45*time.Second), nats.MaxPingsOutstanding(1),
		nats.ClosedHandler(func(*nats.Conn) { s.cancel(errors.New("the connection to the hub has closed")) }),
		nats.ErrorHandler(s.fault))
	if err == nil {
		_, err = s.conn.Subscribe(s.request("", "*").Answer(), s.receive)
	}
	if err != nil {
		s.close(err)
		return nil, err
	}
	return s, nil
}

func (s *session) close(cause error) {
	s.cancel(cause)
	s.conn.Close()
}

func (s *session) fault(_ *nats.Conn, _ *nats.Subscription, err error) {
	// During a hub's upgrade, a process of v0.1.0 may have admitted the agent without the
	// subjects for reads. Then the read fails, and the agent's work goes on.
	if errors.Is(err, nats.ErrPermissionViolation) && !strings.Contains(err.Error(), `"`+wire.ReadFramesPrefix) {
		s.denied.Store(true)
		s.cancel(errRenewalDue)
	} else if errors.Is(err, nats.ErrSlowConsumer) {
		s.stale.Send()
	}
}

func (s *session) request(kind wire.Kind, id string) wire.Request {
	return wire.Request{Agent: s.agent, Kind: kind, Session: s.id, ID: id}
}

func (s *session) receive(msg *nats.Msg) {
	id := msg.Subject[strings.LastIndexByte(msg.Subject, '.')+1:]
	if id == wire.ProbeID {
		_ = s.conn.Publish(s.request(wire.KindHeartbeat, id).Subject(), nil)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.calls[id]
	if c == nil {
		return
	}
	if msg.Header.Get("Status") == "503" {
		c.absent.Send()
	} else if answer, whole := c.parts.Add(msg); whole {
		delete(s.calls, id)
		c.answer <- answer
	}
}

// ask sends a request, again and again at growing intervals, until it is
// answered or the session ends.
func ask[Answer, Question any](ctx context.Context, s *session, kind wire.Kind, question Question) (Answer, error) {
	return askAs[Answer](ctx, s, kind, newRequestID(), question)
}

func newRequestID() string { return strconv.FormatUint(requestIDs.Add(1), 36) }

// askAs is ask under a given request id.
func askAs[Answer, Question any](ctx context.Context, s *session, kind wire.Kind, id string, question Question) (answer Answer, err error) {
	data, err := json.Marshal(question)
	if err != nil {
		return answer, err
	}
	request := s.request(kind, id)
	c := &call{answer: make(chan []byte, 1), absent: wake.New()}
	s.mu.Lock()
	s.calls[request.ID] = c
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.calls, request.ID)
	}()
	if data, err = s.await(ctx, request, data, c); err != nil {
		return answer, err
	}
	answer, err = wire.DecodeAnswer[Answer](data)
	if failed(err, wire.CodeStale) && kind != wire.KindFetch {
		s.stale.Send()
	}
	return answer, err
}

func (s *session) await(ctx context.Context, request wire.Request, data []byte, c *call) ([]byte, error) {
	for wait := firstWait; wait <= lastWait; {
		// The reply subject only lets the server say that nobody listens.
		if err := s.conn.PublishRequest(request.Subject(), request.Answer(), data); err != nil {
			return nil, fmt.Errorf("ask the hub: %w", err)
		}
		select {
		case answer := <-c.answer:
			return answer, nil
		case <-c.absent:
			return nil, errors.New("the hub's members service is not running")
		case <-time.After(wait):
			wait *= 2
		case <-s.ctx.Done():
			return nil, context.Cause(s.ctx)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	s.cancel(errors.New("the hub does not answer"))
	return nil, context.Cause(s.ctx)
}

func failed(err error, code wire.Code) bool {
	var failure *wire.Failure
	return errors.As(err, &failure) && failure.Code == code
}
