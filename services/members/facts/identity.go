package facts

import (
	"maps"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Identities holds join tokens and agents' keys, both by cluster.
type Identities struct {
	Tokens map[string]JoinToken     `json:",omitempty"`
	Agents map[string]AgentIdentity `json:",omitempty"`
	// Keys is what each agent held when it last had caught up with a rotation.
	Keys map[string]events.AgentKeys `json:",omitempty"`
}

// JoinToken is a token that has not been spent.
type JoinToken struct {
	Sum     events.Digest
	Expires time.Time
	// By is the user who issued it. It is kept from level 2 on.
	By string `json:",omitempty"`
}

// AgentIdentity is the key that speaks for a cluster, and the token spent on it.
type AgentIdentity struct {
	Key, Token events.Digest
}

func (i *Identities) fold(s *state.Folding, e *events.Event) {
	switch d := e.Data.(type) {
	case *events.JoinTokenIssued:
		if s.Clusters[d.Cluster] == nil {
			return
		}
		token := JoinToken{Sum: d.Sum, Expires: d.Expires}
		if s.Features.Level() >= 2 {
			token.By = e.Author
		}
		state.Put(&i.Tokens, d.Cluster, token)
	case *events.UserRevoked:
		maps.DeleteFunc(i.Tokens, func(_ string, token JoinToken) bool { return token.By == d.User })
	case *events.KeysChanged:
		if d.Stage == "settled" {
			// Whoever had the retired keys may have issued one.
			clear(i.Tokens)
		}
	case *events.AgentsRekeyed:
		for _, cluster := range d.Clusters {
			if _, enrolled := i.Agents[cluster]; enrolled {
				state.Put(&i.Keys, cluster, d.AgentKeys)
			}
		}
	case *events.AgentsEnrolled:
		for _, agent := range d.Agents {
			i.enrol(s, agent)
		}
	case *events.LogRestored:
		// A token may have been spent in the history that was lost.
		clear(i.Tokens)
	}
	if change, ok := s.ObjectWritten(); ok && change.Old != nil && !change.SameObject() {
		if name, isCluster := change.Key.Cluster(); isCluster {
			delete(i.Tokens, name)
			delete(i.Agents, name)
			delete(i.Keys, name)
		}
	}
}

// enrol spends a token. Of two agents that race for one, the first gets it.
func (i *Identities) enrol(s *state.Folding, agent events.Enrolment) {
	if token, open := i.Tokens[agent.Cluster]; !open || token.Sum != agent.Token {
		return
	}
	delete(i.Tokens, agent.Cluster)
	delete(i.Keys, agent.Cluster)
	state.Put(&i.Agents, agent.Cluster, AgentIdentity{Key: agent.Key, Token: agent.Token})
	s.Change.Clusters[agent.Cluster] |= state.LivenessChanged
}
