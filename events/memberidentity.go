package events

import "time"

func init() {
	register[JoinTokenIssued]()
	register[AgentsEnrolled]()
}

// JoinTokenIssued lets one agent join as a cluster. It voids the cluster's
// earlier token.
type JoinTokenIssued struct {
	Cluster string `json:"cluster"`
	// Sum is the token's digest. The token itself is only in the join file.
	Sum     Digest    `json:"sum"`
	Expires time.Time `json:"expires"`
}

// EventType implements Data.
func (*JoinTokenIssued) EventType() string { return "dev.pennant.jointoken.issued.v1" }

// Scope implements Logged.
func (d *JoinTokenIssued) Scope() Scope { return Scope{Clusters: []string{d.Cluster}} }

// Summary implements Logged.
func (d *JoinTokenIssued) Summary() string { return d.Cluster + ": join token issued" }

// AgentsEnrolled records that agents have spent their join tokens. Each takes
// the place of its cluster's earlier agent.
type AgentsEnrolled struct {
	Agents []Enrolment `json:"agents"`
}

// Enrolment ties a key to a cluster.
type Enrolment struct {
	Cluster string `json:"cluster"`
	// Key and Token are the digests of the agent's public key and of its token.
	Key   Digest `json:"key"`
	Token Digest `json:"token"`
}

// EventType implements Data.
func (*AgentsEnrolled) EventType() string { return "dev.pennant.agents.enrolled.v1" }

// Scope implements Logged.
func (d *AgentsEnrolled) Scope() (scope Scope) {
	for _, agent := range d.Agents {
		scope.Clusters = append(scope.Clusters, agent.Cluster)
	}
	return scope
}

// Summary implements Logged.
func (d *AgentsEnrolled) Summary() string { return someOf(d.Scope().Clusters) + " enrolled an agent" }
