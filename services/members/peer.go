package members

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/members/facts"
)

// maxHeartbeat bounds the time between heartbeats, whatever the spec allows.
const maxHeartbeat = 15 * time.Second

// peer is what a replica knows of a cluster's agent beyond the log. The
// service's lock guards all but agent, which never changes.
type peer struct {
	// agent has no key until one has joined.
	agent wire.Agent
	// served is set while this replica is the one to answer.
	served bool

	// These mirror the fold, so that a heartbeat needs no look at it.
	joined, lost, held, duplicated bool
	heartbeat                      time.Duration

	// heard and lastDuplicate are on the service's listening clock.
	heard, lastDuplicate time.Duration
	heardAt              time.Time

	// session is the run of the agent that was last welcomed, and told how
	// often to send heartbeats.
	session string
	told    time.Duration
	// spread is what the session was told of the fleet's size.
	spread time.Duration
	// aliveAfter is a sequence after which the session was known to be running.
	aliveAfter uint64
	// probing is the session that was last asked whether it is still there, and
	// probed ends the wait for its answer.
	probing string
	probed  func()
	// counter and receipt are those of the last report that this replica answered in
	// the session. They spare a repeated report the trip to the log.
	counter uint64
	receipt events.Position

	// busy holds the kinds of request being served; each is served one at a time.
	busy        map[wire.Kind]bool
	requests    *rate.Limiter
	dropped     int
	bannedUntil time.Time
	// credit is how many reports the agent may add to the log.
	credit float64
}

// track brings a cluster's peer up to date with the fold.
func (m *Service) track(s *state.State, name string) {
	c, p := s.Clusters[name], m.peers[name]
	agent := wire.Agent{Cluster: name, Key: facts.Of(s).Identities.Agents[name].Key}
	if p != nil && (c == nil || p.agent != agent) {
		if p.agent.Key != "" {
			m.revoked.Send()
		}
		delete(m.peers, name)
		p = nil
	}
	if c == nil {
		return
	}
	if p == nil {
		p = &peer{
			agent: agent, served: m.replicas.serves(name), heard: m.listened, lastDuplicate: m.listened,
			busy: map[wire.Kind]bool{}, requests: rate.NewLimiter(requestRate, requestBurst), credit: maxIdleCredit,
		}
		m.peers[name] = p
	}
	p.joined, p.lost, p.duplicated = !c.Joined.IsZero(), !c.Lost.IsZero(), c.Concerns[events.ConcernDuplicate] != ""
	p.heartbeat = maxHeartbeat
	if seconds := c.Spec.HeartbeatPeriodSeconds; seconds > 0 {
		p.heartbeat = min(time.Duration(seconds)*time.Second, maxHeartbeat)
	}
	resumed := p.held && !c.Held
	p.held = c.Held
	if p.served && (resumed || p.session != "" && p.told != p.heartbeat) {
		m.publisher.notify(p.agent, events.Cursor{})
	}
}

// rebalance takes up the clusters that have become this replica's, and asks
// their agents to say hello. With all set, it asks those that it had too.
func (m *Service) rebalance(all bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, p := range m.peers {
		served := m.replicas.serves(name)
		if served && (all || !p.served) && p.agent.Key != "" {
			m.publisher.notify(p.agent, events.Cursor{})
		}
		p.served = served
		if !served {
			p.session = ""
		}
	}
}
