package members

import (
	"context"
	"errors"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

const (
	// probeWait is how long a session that is still subscribed has to answer.
	probeWait = 1500 * time.Millisecond

	duplicateMessage = "two agents run with this cluster's key; stop one, or run `pennant join` for the right one"
)

// hello decides whether an agent gets work, and tells it what it has missed.
func (m *Service) hello(ctx context.Context, p *peer, request wire.Request, hello *wire.Hello) (*wire.Welcome, error) {
	if m.occupied(ctx, p, request) {
		return nil, m.refuse(ctx, p, events.ConcernDuplicate, duplicateMessage)
	}
	protocol, err := wire.Negotiate(version.Release, wire.Protocols, hello)
	if err != nil {
		return nil, m.refuse(ctx, p, events.ConcernSkew, err.Error())
	}
	if err := m.flag(ctx, p, events.ConcernSkew, ""); err != nil {
		return nil, err
	}
	rewound, err := m.checkCursor(ctx, p, hello)
	if err != nil {
		return nil, err
	}
	aliveAfter, err := m.confirmAlive(ctx, p, request)
	if err != nil {
		return nil, err
	}
	keys, err := m.compareKeys(ctx, p, hello.Keys)
	if err != nil {
		return nil, err
	}
	welcome := &wire.Welcome{Keys: keys, Protocol: protocol, Rewound: rewound}
	m.options.Runner.Read(func(s *state.State) {
		if err = speaksFor(s, p.agent); err != nil {
			return
		}
		c := s.Clusters[p.agent.Cluster]
		snapshot := hello.Snapshot || rewound || lacksReports(s, c, hello)
		welcome.Update, welcome.APIs, welcome.Spread = s.Missed(c, hello.Cursor, snapshot), c.APIs, spread(len(s.Clusters))
		// Later news must start a message of its own, which follows on from this one.
		m.publisher.seal(c.Name)
		m.mu.Lock()
		defer m.mu.Unlock()
		if p.session != request.Session {
			p.session, p.counter = request.Session, 0
		}
		p.aliveAfter, p.spread = aliveAfter, welcome.Spread
		p.told, welcome.Heartbeat = p.heartbeat, p.heartbeat
	})
	return welcome, err
}

// occupied reports whether another run of the agent is being served, and is
// still there. The first keeps the cluster.
func (m *Service) occupied(ctx context.Context, p *peer, request wire.Request) bool {
	m.mu.Lock()
	first := p.session
	m.mu.Unlock()
	if first == "" || first == request.Session {
		return false
	}
	alive := m.answers(ctx, p, first)
	m.mu.Lock()
	defer m.mu.Unlock()
	if alive {
		p.lastDuplicate = m.listened
	} else {
		p.session = ""
	}
	return alive
}

// answers asks a run of an agent whether it is still there.
func (m *Service) answers(ctx context.Context, p *peer, session string) bool {
	errAlive := errors.New("the session answered")
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	m.mu.Lock()
	p.probing, p.probed = session, func() { cancel(errAlive) }
	m.mu.Unlock()
	probe, stop := context.WithTimeout(ctx, probeWait)
	defer stop()
	// The request ends at once if nobody is subscribed. No agent may answer on
	// its reply subject, so the answer is a heartbeat.
	_, _ = m.options.Bus.Fleet.RequestWithContext(probe, wire.Request{Agent: p.agent, Session: session, ID: wire.ProbeID}.Answer(), nil)
	return errors.Is(context.Cause(ctx), errAlive)
}

// refuse records a concern, and returns the failure that tells the agent of it.
func (m *Service) refuse(ctx context.Context, p *peer, concern events.Concern, message string) error {
	if err := m.flag(ctx, p, concern, message); err != nil {
		return err
	}
	return failure(wire.CodeRefused, "%s", message)
}

// flag records a concern's message, or with none its end, unless that is done.
func (m *Service) flag(ctx context.Context, p *peer, concern events.Concern, message string) error {
	done := true
	m.options.Runner.Read(func(s *state.State) {
		if c := s.Clusters[p.agent.Cluster]; c != nil {
			done = c.Concerns[concern] == message
		}
	})
	if done {
		return nil
	}
	return m.recordFor(ctx, p, 0, func(_ *state.State, c *state.Cluster, b *batch) { b.flag(c, concern, message) })
}

// lacksReports says whether the agent should report on everything again: the
// log has none on a release that the agent has had, or has lost some.
func lacksReports(s *state.State, c *state.Cluster, hello *wire.Hello) bool {
	if hash, known := s.HashAt(hello.Reported.Seq); hello.Reported.Seq > s.Cursor.Seq || known && hash != hello.Reported.Hash {
		return true
	}
	return s.AnyPlacementOn(c.Name, func(id events.PlacementID) bool {
		leftover, target := s.Leftovers[id][c.Name], s.ReleasedTo(id, c.Name)
		return leftover != nil && leftover.Release <= hello.Cursor.Seq && leftover.Outcome == nil ||
			target != nil && target.Release <= hello.Cursor.Seq && target.Outcome == nil
	})
}
