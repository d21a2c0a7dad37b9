package members

import (
	"context"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/members/facts"
)

// KeysChanged asks the agents to say hello, at which they learn of the hub's new keys.
func (m *Service) KeysChanged() { m.rebalance(true) }

// compareKeys returns what an agent should hold, and records it once the agent
// does. Until the first rotation there is nothing to say or to record.
func (m *Service) compareKeys(ctx context.Context, p *peer, has events.AgentKeys) (wanted events.AgentKeys, _ error) {
	keys := m.options.Keys.Ring()
	if keys.Step == 0 {
		return wanted, nil
	}
	wanted = events.AgentKeys{HubCAs: keys.IDs(pki.HubCA), MemberCA: keys.InUse(pki.MemberCA).ID}
	news := func(s *state.State) bool {
		return has.Equal(wanted) && s.Features.Level() >= 2 && !facts.Of(s).Identities.Keys[p.agent.Cluster].Equal(has)
	}
	due := false
	m.options.Runner.Read(func(s *state.State) { due = news(s) })
	if !due {
		return wanted, nil
	}
	return wanted, m.recordFor(ctx, p, 0, func(s *state.State, c *state.Cluster, b *batch) {
		if news(s) {
			b.rekey(c.Name, has)
		}
	})
}

// rekey puts the clusters whose agents hold the same into one event.
func (b *batch) rekey(cluster string, has events.AgentKeys) {
	for _, e := range b.others {
		if rekeyed, ok := e.Data.(*events.AgentsRekeyed); ok && rekeyed.Equal(has) {
			rekeyed.Clusters = append(rekeyed.Clusters, cluster)
			return
		}
	}
	b.add("", &events.AgentsRekeyed{AgentKeys: has, Clusters: []string{cluster}})
}
