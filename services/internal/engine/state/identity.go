package state

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// Identities holds join tokens and agents' keys, both by cluster.
type Identities struct {
	Tokens map[string]JoinToken     `json:",omitempty"`
	Agents map[string]AgentIdentity `json:",omitempty"`
}

// JoinToken is a token that has not been spent.
type JoinToken struct {
	Sum     events.Digest
	Expires time.Time
}

// AgentIdentity is the key that speaks for a cluster, and the token spent on it.
type AgentIdentity struct {
	Key, Token events.Digest
}

func (i *Identities) fold(s *State, e *events.Event) {
	switch d := e.Data.(type) {
	case *events.JoinTokenIssued:
		if s.Clusters[d.Cluster] == nil {
			return
		}
		if i.Tokens == nil {
			i.Tokens = map[string]JoinToken{}
		}
		i.Tokens[d.Cluster] = JoinToken{Sum: d.Sum, Expires: d.Expires}
	case *events.AgentsEnrolled:
		for _, agent := range d.Agents {
			i.enrol(s, agent)
		}
	}
}

// enrol spends a token. Of two agents that race for one, the first gets it.
func (i *Identities) enrol(s *State, agent events.Enrolment) {
	if token, open := i.Tokens[agent.Cluster]; !open || token.Sum != agent.Token {
		return
	}
	if i.Agents == nil {
		i.Agents = map[string]AgentIdentity{}
	}
	delete(i.Tokens, agent.Cluster)
	i.Agents[agent.Cluster] = AgentIdentity{Key: agent.Key, Token: agent.Token}
	s.change.Clusters[agent.Cluster] |= LivenessChanged
}

func (i *Identities) forget(cluster string) {
	delete(i.Tokens, cluster)
	delete(i.Agents, cluster)
}
