package events

import (
	"fmt"
	"slices"
)

func init() {
	register[KeysChanged]()
	register[AgentsRekeyed]()
}

// KeysChanged records that a process of the hub has read the next step of a
// rotation from its keys file. It holds the ids of keys, and never a key.
type KeysChanged struct {
	Step int `json:"step"`
	// Stage is started, switched or settled.
	Stage string `json:"stage"`
	// Accepted has the ids of each key's versions, oldest first.
	Accepted map[string][]string `json:"accepted"`
}

// EventType implements Data.
func (*KeysChanged) EventType() string { return "dev.pennant.keys.changed.v1" }

// FeatureLevel implements Leveled.
func (*KeysChanged) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (*KeysChanged) Scope() Scope { return Scope{} }

// Summary implements Logged.
func (d *KeysChanged) Summary() string {
	return fmt.Sprintf("key rotation %s, at step %d", d.Stage, d.Step)
}

// AgentKeys says, by their ids, which of the hub's CAs an agent has stored, and
// which member CA signed its certificate.
type AgentKeys struct {
	HubCAs   []string `json:"hubCAs"`
	MemberCA string   `json:"memberCA"`
}

// Equal reports whether both say the same.
func (k AgentKeys) Equal(other AgentKeys) bool {
	return k.MemberCA == other.MemberCA && slices.Equal(k.HubCAs, other.HubCAs)
}

// AgentsRekeyed records that some clusters' agents have caught up with a step of a rotation.
type AgentsRekeyed struct {
	AgentKeys
	Clusters []string `json:"clusters"`
}

// EventType implements Data.
func (*AgentsRekeyed) EventType() string { return "dev.pennant.agents.rekeyed.v1" }

// FeatureLevel implements Leveled.
func (*AgentsRekeyed) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (d *AgentsRekeyed) Scope() Scope { return Scope{Clusters: d.Clusters} }

// Summary implements Logged.
func (d *AgentsRekeyed) Summary() string {
	return fmt.Sprintf("%s: the agent trusts the hub CAs %v, and has a certificate from %s", someOf(d.Clusters), d.HubCAs, d.MemberCA)
}
