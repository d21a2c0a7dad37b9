// Package wire is the protocol between agents and the members service: its
// subjects, its messages and the join file. Both sides import it.
//
// An agent asks and the hub answers. The one exception is the member stream,
// which the hub publishes as CloudEvents on [events.MemberSubject].
package wire

import (
	"crypto/ed25519"
	"strings"

	"github.com/pennant-fleet/pennant/events"
)

// Requests matches the subject of every agent's every request.
const Requests = "pennant.agent.*.*.*.*.*"

// RequestsOf matches the subject of every agent's requests of one kind.
func RequestsOf(kind Kind) string { return "pennant.agent.*.*." + string(kind) + ".*.*" }

// Kind says what a request is for.
type Kind string

// The kinds of request, each with the message of the same name.
const (
	KindEnrol     Kind = "enrol"
	KindHello     Kind = "hello"
	KindHeartbeat Kind = "heartbeat"
	KindFetch     Kind = "fetch"
	KindReport    Kind = "report"
	KindClaims    Kind = "claims"
)

// Agent is a cluster and the key that speaks for it. Private subjects hold
// both, so nothing meant for a cluster's new agent can reach its former one.
type Agent struct {
	Cluster string
	Key     events.Digest
}

// NewAgent names the holder of key.
func NewAgent(cluster string, key ed25519.PublicKey) Agent {
	return Agent{Cluster: cluster, Key: events.Sum(key)}
}

func (a Agent) path() string { return events.SubjectToken(a.Cluster) + "." + string(a.Key) }

// Outbox starts the subjects of the agent's requests.
func (a Agent) Outbox() string { return "pennant.agent." + a.path() }

// Inbox starts the subjects that only this agent can read.
func (a Agent) Inbox() string { return "pennant.private." + a.path() }

// Notices carries an [events.Cursor] that says where the member stream stands.
// An agent that stands elsewhere says hello again.
func (a Agent) Notices() string { return a.Inbox() + ".notice" }

// Request is what the subject of a request says. NATS vouches for Agent.
type Request struct {
	Agent
	Kind Kind
	// Session is chosen at random by each run of an agent, and ID by each request.
	Session, ID string
}

// ProbeID is the id under which the hub asks a session whether it is still
// there. The session answers with a heartbeat of that id.
const ProbeID = "probe"

// Subject returns the subject on which the request is sent.
func (r Request) Subject() string {
	return r.Outbox() + "." + string(r.Kind) + "." + r.Session + "." + r.ID
}

// Answer returns the subject on which the hub answers. The hub never uses a
// request's reply subject, which NATS lets the sender choose freely.
func (r Request) Answer() string { return r.Inbox() + "." + r.Session + "." + r.ID }

// ParseRequest reverses [Request.Subject].
func ParseRequest(subject string) (Request, bool) {
	rest, ok := strings.CutPrefix(subject, "pennant.agent.")
	tokens := strings.Split(rest, ".")
	if !ok || len(tokens) != 5 {
		return Request{}, false
	}
	for _, token := range tokens[1:] {
		if token == "" || len(token) > 32 || events.SubjectToken(token) != token {
			return Request{}, false
		}
	}
	cluster, err := events.TokenName(tokens[0])
	if err != nil || cluster == "" || events.SubjectToken(cluster) != tokens[0] {
		return Request{}, false
	}
	return Request{Agent{cluster, events.Digest(tokens[1])}, Kind(tokens[2]), tokens[3], tokens[4]}, true
}
