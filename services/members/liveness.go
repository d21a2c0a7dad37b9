package members

import (
	"context"
	"encoding/json"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	rolloutfacts "github.com/pennant-fleet/pennant/services/rollout/facts"
)

const (
	tick = time.Second
	// An agent is lost after missedHeartbeats, but not before minSilence.
	missedHeartbeats = 3
	minSilence       = 5 * time.Second
	// duplicateGone is how long after its last hello a second agent counts as gone.
	duplicateGone = 6 * time.Second
	// absence is the gap between ticks from which the hub counts as having been away.
	absence = 10 * time.Second
)

// keepTime runs the listening clock and all that hangs on it.
func (m *Service) keepTime(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	fleet := m.options.Bus.Fleet
	reconnects, last := fleet.Stats().Reconnects, time.Now()
	m.rebalance(true)
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.replicas.changed:
			m.rebalance(false)
			continue
		case <-ticker.C:
		}
		if m.options.Bus.Ready() != nil {
			continue
		}
		m.replicas.tick()
		if away, now := time.Since(last) > absence, fleet.Stats().Reconnects; away || now != reconnects {
			reconnects = now
			m.resume(away)
		}
		// A late tick counts as a single tick, since this process may have been paused and
		// deaf meanwhile.
		m.checkPeers()
		last = time.Now()
	}
}

// resume gives every agent a fresh start after the hub could not hear them.
func (m *Service) resume(away bool) {
	m.mu.Lock()
	for _, p := range m.peers {
		if !p.lost {
			p.heard = m.listened
		}
	}
	m.mu.Unlock()
	if away {
		m.recorder.post(func(s *state.State, b *batch) {
			if clockRuns(s) {
				b.add("", &events.ListeningResumed{})
			}
		})
	}
	m.rebalance(true)
}

// clockRuns reports whether a failover or a rollout may be counting time in
// which the hub could not hear its members.
func clockRuns(s *state.State) bool {
	for _, c := range s.Clusters {
		if !c.Lost.IsZero() {
			return true
		}
	}
	return rolloutfacts.Of(s).UnderWay()
}

func (m *Service) checkPeers() {
	var lost, found, alone []string
	m.mu.Lock()
	m.listened += tick
	// A large fleet takes a while to come back.
	grace := 4 * spread(len(m.peers))
	for name, p := range m.peers {
		p.dropped = 0
		if p.credit < maxIdleCredit {
			p.credit += creditPerTick
		}
		if !p.served || !p.joined {
			continue
		}
		// An agent that joined a far smaller fleet would give up too soon in the rush after a restart.
		if now := spread(len(m.peers)); p.session != "" && now > max(2*p.spread, time.Second) {
			p.spread = now
			m.publisher.notify(p.agent, events.Cursor{})
		}
		silent := m.listened-p.heard > max(missedHeartbeats*max(p.heartbeat, p.told), minSilence, grace)
		if silent && !p.lost {
			lost = append(lost, name)
		} else if !silent && p.lost && !p.heardAt.IsZero() {
			found = append(found, name)
		}
		if p.duplicated && m.listened-p.lastDuplicate > duplicateGone+grace {
			alone = append(alone, name)
		}
	}
	m.mu.Unlock()
	if len(lost)+len(found)+len(alone) == 0 {
		return
	}
	m.recorder.post(func(s *state.State, b *batch) {
		eachCluster(s, lost, b.lose)
		eachCluster(s, found, func(c *state.Cluster) { b.find(s, c) })
		eachCluster(s, alone, func(c *state.Cluster) { b.flag(c, events.ConcernDuplicate, "") })
	})
}

func eachCluster(s *state.State, names []string, visit func(*state.Cluster)) {
	for _, name := range names {
		if c := s.Clusters[name]; c != nil {
			visit(c)
		}
	}
}

// spread is the time over which a fleet spreads its reconnections, so that
// the hub is kept busy but no handshake waits long.
func spread(clusters int) time.Duration { return time.Duration(clusters) * time.Millisecond }

// heartbeat finds the agents that have missed the last message of their stream.
func (m *Service) heartbeat(p *peer, request wire.Request, data []byte) {
	var beat wire.Heartbeat
	if json.Unmarshal(data, &beat) != nil {
		return
	}
	m.options.Runner.Read(func(s *state.State) {
		c := s.Clusters[p.agent.Cluster]
		if c == nil || !m.welcomed(p, request) {
			m.publisher.notify(p.agent, events.Cursor{})
		} else if beat.Cursor != s.StreamHead(c) {
			m.publisher.notify(p.agent, s.StreamHead(c))
		}
	})
}
