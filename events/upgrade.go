package events

import (
	"time"

	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/pennant"
)

func init() { register[UpgradesReported]() }

// UpgradeOrder asks an agent for one attempt at an upgrade.
type UpgradeOrder struct {
	// Seq is the sequence of the event that started the attempt.
	Seq uint64 `json:"seq"`
	// Cluster is the one to upgrade; a management cluster acts for others.
	Cluster string              `json:"cluster"`
	Type    pennant.UpgradeType `json:"type"`
	Version string              `json:"version"`
	// StartBy keeps an order that arrives late from starting outside its window.
	StartBy time.Time `json:"startBy"`
}

// UpgradeResult says how a driver's attempt ended.
type UpgradeResult struct {
	// Seq is the order's.
	Seq     uint64 `json:"seq"`
	Cluster string `json:"cluster"`
	// Error is empty if the driver did its part.
	Error string `json:"error,omitempty"`
}

// UpgradesReported carries one agent's upgrade results into the log.
type UpgradesReported struct {
	// Agent is the cluster whose agent ran the driver.
	Agent   string          `json:"agent"`
	Results []UpgradeResult `json:"results"`
}

// EventType implements Data.
func (*UpgradesReported) EventType() string { return "dev.pennant.upgrades.reported.v1" }

// Scope implements Logged.
func (d *UpgradesReported) Scope() (scope Scope) {
	for _, result := range d.Results {
		scope.Clusters = append(scope.Clusters, result.Cluster)
	}
	return scope
}

// Summary implements Logged.
func (d *UpgradesReported) Summary() string {
	return d.Agent + ": " + prose.Count(len(d.Results), "upgrade attempt") + " ended"
}
