package events

import (
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/internal/prose"
)

func init() { register[Scheduled]() }

// Scheduled is the scheduler's decision for a placement, as a delta.
type Scheduled struct {
	PlacementRef
	// Generation is the placement's generation that the decision answers.
	Generation int64 `json:"generation"`
	// Policy sums the policy, leaving out numberOfClusters and failover. A new
	// sum starts a new policy index.
	Policy Digest `json:"policy"`
	// Picked lists clusters that are newly chosen or scored afresh.
	Picked  []Pick `json:"picked,omitempty"`
	Removed []Drop `json:"removed,omitempty"`
	// Wanted is how many clusters the policy asks for; for PickAll, how many match.
	Wanted int `json:"wanted"`
	// Rejected is filled for PickAll, and for a policy that cannot be met.
	Rejected []Rejection `json:"rejected,omitempty"`
	// SilentMillis is how long each lost cluster has waited for a failover,
	// leaving out the outages of the hub.
	SilentMillis map[string]int64 `json:"silentMillis,omitempty"`
}

// Score ranks a cluster: by Spread first, then by Affinity.
type Score struct {
	Spread   int32 `json:"spread,omitempty"`
	Affinity int32 `json:"affinity,omitempty"`
}

// Pick lists clusters that were chosen with one score.
type Pick struct {
	Score
	Clusters []string `json:"clusters"`
}

// DropReason says why the scheduler let a cluster go.
type DropReason string

// The reasons to let a cluster go.
const (
	DropPolicy    DropReason = "Policy"
	DropScaleDown DropReason = "ScaleDown"
	DropFailover  DropReason = "Failover"
	DropEviction  DropReason = "Eviction"
	// DropRebalance follows a RebalanceRequested event, so only a log at feature level 2 has it.
	DropRebalance DropReason = "Rebalance"
)

// Drop lists clusters that were let go for one reason.
type Drop struct {
	Reason   DropReason `json:"reason"`
	Clusters []string   `json:"clusters"`
}

// Rejection counts the clusters that one reason excluded.
type Rejection struct {
	Reason string `json:"reason"`
	Count  int    `json:"count"`
}

// EventType implements Data.
func (*Scheduled) EventType() string { return "dev.pennant.scheduled.v1" }

// Scope implements Logged.
func (d *Scheduled) Scope() Scope { return d.scope(slices.Concat(d.picked(), d.removed())) }

// Summary implements Logged.
func (d *Scheduled) Summary() string {
	if len(d.Picked)+len(d.Removed) == 0 && len(d.SilentMillis) > 0 {
		return fmt.Sprintf("%s: %s still silent", d.Placement, prose.Count(len(d.SilentMillis), "cluster"))
	}
	return fmt.Sprintf("%s: %s picked, %d removed", d.Placement, prose.Count(len(d.picked()), "cluster"), len(d.removed()))
}

func (d *Scheduled) picked() (names []string) {
	for _, pick := range d.Picked {
		names = append(names, pick.Clusters...)
	}
	return names
}

func (d *Scheduled) removed() (names []string) {
	for _, drop := range d.Removed {
		names = append(names, drop.Clusters...)
	}
	return names
}
