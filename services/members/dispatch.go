package members

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

const (
	// An agent's requests draw on a budget: one unit each, and one more for each 4 KiB. A
	// hello costs more, since answering it takes much work.
	requestRate  = 2000
	requestBurst = 4000
	helloCost    = 20
	// An agent that keeps to the protocol waits when a request is dropped. One
	// that has floodDrops units dropped in a tick is shut out for floodBan.
	floodDrops = 2000
	floodBan   = time.Minute

	requestTimeout = time.Minute
)

func failure(code wire.Code, format string, args ...any) error {
	return &wire.Failure{Code: code, Message: fmt.Sprintf(format, args...)}
}

// dispatch takes every agent's requests in turn, so it must not wait. Of a
// message it uses the subject, which NATS has checked, and the body.
func (m *Service) dispatch(ctx context.Context, msg *nats.Msg) {
	request, ok := wire.ParseRequest(msg.Subject)
	if !ok {
		return
	}
	p, slot := m.hear(request, msg.Size())
	if p == nil {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		answer := m.serve(ctx, p, request, msg.Data)
		m.mu.Lock()
		delete(p.busy, slot)
		m.mu.Unlock()
		for _, part := range answer {
			// The agent asks again if a part is lost.
			_ = m.options.Bus.Fleet.PublishMsg(part)
		}
	}()
}

// hear notes a sign of life. It returns the peer if this replica should serve
// the request, with the slot of p.busy that it has taken.
func (m *Service) hear(request wire.Request, size int) (_ *peer, slot wire.Kind) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.peers[request.Cluster]
	if p == nil {
		return nil, ""
	}
	slot = request.Kind
	if request.Agent != p.agent {
		// Requests under any other key share one slot, and do not use up the real agent's
		// budget.
		slot = "stranger"
	} else if !m.afford(p, request, size) {
		return nil, ""
	} else if request.ID == wire.ProbeID && request.Session == p.probing {
		p.probed()
	}
	if _, known := handlers[request.Kind]; !known && request.Kind != wire.KindHeartbeat || !p.served || p.busy[slot] {
		return nil, ""
	}
	p.busy[slot] = true
	return p, slot
}

func (m *Service) afford(p *peer, request wire.Request, size int) bool {
	p.heard, p.heardAt = m.listened, time.Now()
	cost := 1 + min(size, wire.MaxRequest)>>12
	if request.Kind == wire.KindHello {
		cost += helloCost
	}
	if p.requests.AllowN(p.heardAt, cost) {
		return true
	}
	p.dropped += cost
	if p.dropped > floodDrops && p.heardAt.After(p.bannedUntil) {
		p.bannedUntil = p.heardAt.Add(floodBan)
		m.options.Log.Warn("an agent floods the hub and is shut out", "cluster", request.Cluster, "for", floodBan)
		m.revoked.Send()
	}
	return false
}

type handler func(m *Service, ctx context.Context, p *peer, request wire.Request, data []byte) ([]*nats.Msg, error)

var handlers = map[wire.Kind]handler{
	wire.KindEnrol:  handle((*Service).enrol),
	wire.KindHello:  handle((*Service).hello),
	wire.KindFetch:  handle((*Service).fetch),
	wire.KindReport: handle((*Service).report),
	wire.KindClaims: handle((*Service).claims),
}

func handle[Question, Answer any](answer func(*Service, context.Context, *peer, wire.Request, *Question) (*Answer, error)) handler {
	return func(m *Service, ctx context.Context, p *peer, request wire.Request, data []byte) ([]*nats.Msg, error) {
		if len(data) > wire.MaxRequest {
			return nil, failure(wire.CodeInvalid, "the %s has %d bytes, and the limit is %d", request.Kind, len(data), wire.MaxRequest)
		}
		question := new(Question)
		if err := json.Unmarshal(data, question); err != nil {
			return nil, failure(wire.CodeInvalid, "read the %s: %v", request.Kind, err)
		}
		result, err := answer(m, ctx, p, request, question)
		if err != nil {
			return nil, err
		}
		return wire.EncodeAnswer(request.Answer(), result, nil)
	}
}

func (m *Service) serve(ctx context.Context, p *peer, request wire.Request, data []byte) (answer []*nats.Msg) {
	var err error
	switch {
	case request.Kind == wire.KindHeartbeat:
		if request.Agent == p.agent {
			m.heartbeat(p, request, data)
		}
		return nil
	case request.Kind == wire.KindEnrol:
	case request.Agent != p.agent:
		if err = m.confirm(ctx, func(s *state.State) error { return speaksFor(s, request.Agent) }); err == nil {
			err = failure(wire.CodeStale, "this replica has only just learnt of the agent")
		}
	case request.Kind != wire.KindHello && !m.welcomed(p, request):
		err = failure(wire.CodeStale, "the hub does not know this session")
	}
	if err == nil {
		answer, err = handlers[request.Kind](m, ctx, p, request, data)
	}
	if err != nil {
		refusal := &wire.Failure{Code: wire.CodeUnavailable, Message: "the hub is unavailable: " + err.Error()}
		errors.As(err, &refusal)
		answer, _ = wire.EncodeAnswer(request.Answer(), struct{}{}, refusal) // Two strings always encode.
	}
	return answer
}

func (m *Service) welcomed(p *peer, request wire.Request) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return p.session == request.Session
}

// confirm runs a check on the state. It believes a failure only of a state that
// has caught up, since another replica may have written what the check needs.
func (m *Service) confirm(ctx context.Context, check func(*state.State) error) (err error) {
	m.options.Runner.Read(func(s *state.State) { err = check(s) })
	if err == nil {
		return nil
	}
	if err := m.options.Runner.View(ctx, func(s *state.State) { err = check(s) }); err != nil {
		return fmt.Errorf("%w: %w", bus.ErrUndecided, err)
	}
	return err
}
