package members

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/members/facts"
)

// enrolmentTime is how long a connection without a valid certificate lasts.
const enrolmentTime = 2 * time.Minute

// Admit is the [bus.MemberGate]. An agent with a valid certificate gets its
// cluster's subjects. With a join token, or a certificate that has expired, it
// may only ask for a certificate.
func (m *Service) Admit(ctx context.Context, key ed25519.PublicKey, token string) (bus.Grant, error) {
	pass, err := wire.ParsePass(token)
	if err != nil {
		return bus.Grant{}, err
	}
	if pass.Certificate == nil {
		agent := wire.NewAgent(pass.Cluster, key)
		err := m.confirm(ctx, func(s *state.State) error { return mayJoin(s, agent, pass.Token) })
		return enrolmentGrant("joining", agent), err
	}
	certified, err := m.options.Keys.VerifyAgent(pass.Certificate)
	if err != nil {
		return bus.Grant{}, err
	}
	if !certified.Key.Equal(key) {
		return bus.Grant{}, fmt.Errorf("the certificate of cluster %q is for another key", certified.Cluster)
	}
	agent := wire.NewAgent(certified.Cluster, key)
	if err := m.confirm(ctx, func(s *state.State) error { return speaksFor(s, agent) }); err != nil {
		return bus.Grant{}, err
	}
	if m.banned(agent.Cluster) {
		return bus.Grant{}, fmt.Errorf("the agent of %s is shut out for flooding", agent.Cluster)
	}
	grant := enrolmentGrant("agent", agent)
	if time.Until(certified.Expires) > time.Second {
		grant.Publish, grant.Expires = []string{agent.Outbox() + ".*.*.*", agent.ReadFrames("*")}, certified.Expires
		grant.Subscribe = append(grant.Subscribe, events.MemberSubject(agent.Cluster))
	}
	return grant, nil
}

func enrolmentGrant(role string, agent wire.Agent) bus.Grant {
	return bus.Grant{
		Name:      role + "/" + agent.Cluster + "/" + string(agent.Key),
		Publish:   []string{wire.Request{Agent: agent, Kind: wire.KindEnrol, Session: "*", ID: "*"}.Subject()},
		Subscribe: []string{agent.Inbox() + ".>"},
		Expires:   time.Now().Add(enrolmentTime),
	}
}

func speaksFor(s *state.State, agent wire.Agent) error {
	if facts.Of(s).Identities.Agents[agent.Cluster].Key != agent.Key {
		return failure(wire.CodeRevoked, "cluster %q was removed, or another agent has joined under its name", agent.Cluster)
	}
	return nil
}

// mayJoin accepts an open token, and a spent one from the key that it was spent
// on, whose answer may have been lost.
func mayJoin(s *state.State, agent wire.Agent, token string) error {
	sum, joined, open := wire.TokenSum(token), facts.Of(s).Identities.Agents[agent.Cluster], facts.Of(s).Identities.Tokens[agent.Cluster]
	switch {
	case joined.Token == sum && joined.Key == agent.Key:
		return nil
	case joined.Token == sum:
		return failure(wire.CodeRevoked, "a second agent shows the join token of cluster %q, which is spent", agent.Cluster)
	case open.Sum != sum:
		return failure(wire.CodeRevoked, "the join token is not the open one of cluster %.64q", agent.Cluster)
	case time.Now().After(open.Expires):
		return failure(wire.CodeRevoked, "the join token of cluster %q has expired", agent.Cluster)
	}
	return nil
}

// enrol issues a certificate, and first spends the token if there is one.
func (m *Service) enrol(ctx context.Context, _ *peer, request wire.Request, enrol *wire.Enrol) (*wire.Enrolled, error) {
	if len(enrol.Key) != ed25519.PublicKeySize || wire.NewAgent(request.Cluster, enrol.Key) != request.Agent {
		return nil, failure(wire.CodeInvalid, "the key is not that of the connection")
	}
	if enrol.Token != "" {
		var refusal error
		err := m.recorder.record(ctx, 0, func(s *state.State, b *batch) {
			refusal = mayJoin(s, request.Agent, enrol.Token)
			if refusal == nil && speaksFor(s, request.Agent) != nil {
				b.enrolled.Agents = append(b.enrolled.Agents, events.Enrolment{
					Cluster: request.Cluster, Key: request.Key, Token: wire.TokenSum(enrol.Token),
				})
			}
		})
		if err != nil {
			return nil, err
		} else if refusal != nil {
			return nil, refusal
		}
	}
	if err := m.confirm(ctx, func(s *state.State) error { return speaksFor(s, request.Agent) }); err != nil {
		return nil, err
	}
	certificate, err := m.options.Keys.SignAgent(request.Cluster, enrol.Key, m.options.CertificateLifetime)
	return &wire.Enrolled{Certificate: certificate, Lifetime: m.options.CertificateLifetime, CA: string(m.options.Keys.CAPEM())}, err
}

func (m *Service) banned(cluster string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.peers[cluster]
	return p != nil && time.Now().Before(p.bannedUntil)
}

// dropRevoked closes the connections of agents that may no longer have one.
func (m *Service) dropRevoked(ctx context.Context) { m.options.Bus.KeepOut(ctx, m.revoked, m.unwanted) }

func (m *Service) unwanted(grantName string) bool {
	parts := strings.Split(grantName, "/")
	if len(parts) != 3 || parts[0] != "agent" {
		return false
	}
	var revoked error
	m.options.Runner.Read(func(s *state.State) {
		revoked = speaksFor(s, wire.Agent{Cluster: parts[1], Key: events.Digest(parts[2])})
	})
	return revoked != nil || m.banned(parts[1])
}
