package events

import (
	"fmt"

	"github.com/pennant-fleet/pennant/internal/prose"
)

func init() {
	register[Divided]()
	register[Resized]()
	register[RebalanceRequested]()
}

// ShareAnnotation holds a member's share on a Deployment or a StatefulSet whose replicas are divided.
const ShareAnnotation = "pennant.dev/share"

// Counted names a number in an object's spec that is divided over clusters.
type Counted struct {
	Object Key `json:"object"`
	// Field is a field of the spec, such as replicas.
	Field string `json:"field"`
	// OmitAtZero keeps the object off a cluster whose share is 0.
	OmitAtZero bool `json:"omitAtZero,omitempty"`
	// KeepClaims has a StatefulSet keep the claims of the replicas that it loses, whatever it says itself.
	KeepClaims bool `json:"keepClaims,omitempty"`
}

// Size is what a release makes of a divided number on some clusters.
type Size struct {
	Counted
	Count int32 `json:"count"`
}

// Divided is the scheduler's decision on each cluster's share of a placement's workloads.
type Divided struct {
	PlacementRef
	// Policy sums the part of the policy whose edit has everything divided afresh.
	Policy Digest `json:"policy,omitempty"`
	// Revisions lists all that clusters have or are about to get.
	Revisions []DividedRevision `json:"revisions,omitempty"`
	// Divisions holds those that are new or have changed.
	Divisions []Division `json:"divisions,omitempty"`
	// Relieved lists the silent clusters whose shares are to move to others.
	Relieved []string `json:"relieved,omitempty"`
	// Promises is set if some share grows. TakesRoom is set if that relies on the room
	// which other placements had left at the event's basis.
	Promises  bool `json:"promises,omitempty"`
	TakesRoom bool `json:"takesRoom,omitempty"`
}

// DividedRevision names the division of each workload of a revision.
type DividedRevision struct {
	Index     int      `json:"index"`
	Divisions []Digest `json:"divisions,omitempty"`
}

// Division is one workload's replicas over the clusters.
type Division struct {
	// ID sums the counts, their totals and the version, so revisions that differ in nothing else share a division.
	ID Digest `json:"id"`
	// Counts begins with the replicas. The others go with them, such as an autoscaler's bounds.
	Counts []DividedCount `json:"counts"`
	Shortfall
	// Barred lists the clusters that get no more replicas, because some stayed unavailable there.
	Barred []string `json:"barred,omitempty"`
	// Version sums the fields of a Job whose change makes it run anew.
	Version Digest `json:"version,omitempty"`
	// Started is the manifest of a Job that some cluster has been sent.
	Started Digest `json:"started,omitempty"`
	// Finished lists the clusters whose part of a Job is done. It does not run again once they are gone.
	Finished []string `json:"finished,omitempty"`
}

// Shortfall says how a division falls short of what the policy asks.
type Shortfall struct {
	// Unplaced counts the replicas that no cluster has.
	Unplaced int32 `json:"unplaced,omitempty"`
	// Why is empty if nothing falls short.
	Why string `json:"why,omitempty"`
}

// DividedCount is one number and its shares. A cluster that is not listed has 0.
type DividedCount struct {
	Counted
	Total  int32   `json:"total"`
	Shares []Share `json:"shares,omitempty"`
}

// Share lists the clusters that have one count each.
type Share struct {
	Count    int32    `json:"count"`
	Clusters []string `json:"clusters"`
}

// EventType implements Data.
func (*Divided) EventType() string { return "dev.pennant.divided.v1" }

// FeatureLevel implements Leveled.
func (*Divided) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (d *Divided) Scope() Scope {
	var clusters []string
	listed := map[string]bool{}
	for _, division := range d.Divisions {
		for _, share := range division.Counts[0].Shares {
			for _, name := range share.Clusters {
				if !listed[name] {
					listed[name], clusters = true, append(clusters, name)
				}
			}
		}
	}
	return d.scope(clusters)
}

// Summary implements Logged.
func (d *Divided) Summary() string {
	if len(d.Divisions) == 0 {
		return fmt.Sprintf("%s: shares unchanged", d.Placement)
	}
	first := d.Divisions[0]
	replicas, clusters := first.Counts[0], 0
	for _, share := range replicas.Shares {
		clusters += len(share.Clusters)
	}
	return fmt.Sprintf("%s: %d of %s of %s%s divided over %s", d.Placement, replicas.Total-first.Unplaced,
		prose.Count(int(replicas.Total), "replica"), replicas.Object.Name(), prose.AndMore(len(d.Divisions)-1), prose.Count(clusters, "cluster"))
}

// Resized sends clusters other shares of the variant that they have. As with
// Released, the event's sequence identifies it in members' reports.
type Resized struct {
	PlacementRef
	Variants []ResizedVariant `json:"variants"`
}

// ResizedVariant lists the clusters that have one variant and get the same sizes.
// With no sizes, they get the whole counts.
type ResizedVariant struct {
	ID       Digest   `json:"id"`
	Sizes    []Size   `json:"sizes,omitempty"`
	Clusters []string `json:"clusters"`
}

// Clusters lists every cluster that is resized.
func (d *Resized) Clusters() (names []string) {
	for _, variant := range d.Variants {
		names = append(names, variant.Clusters...)
	}
	return names
}

// EventType implements Data.
func (*Resized) EventType() string { return "dev.pennant.resized.v1" }

// FeatureLevel implements Leveled.
func (*Resized) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (d *Resized) Scope() Scope { return d.scope(d.Clusters()) }

// Summary implements Logged.
func (d *Resized) Summary() string {
	return fmt.Sprintf("%s: new shares released to %s", d.Placement, prose.Count(len(d.Clusters()), "cluster"))
}

// RebalanceRequested asks the scheduler to pick a PickN placement's clusters afresh, and to divide replicas afresh.
type RebalanceRequested struct {
	PlacementRef
	// Arrived lists the clusters for whose joining or return the policy asks. It is empty if a user asks.
	Arrived []string `json:"arrived,omitempty"`
}

// EventType implements Data.
func (*RebalanceRequested) EventType() string { return "dev.pennant.rebalance.requested.v1" }

// FeatureLevel implements Leveled.
func (*RebalanceRequested) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (d *RebalanceRequested) Scope() Scope { return d.scope(d.Arrived) }

// Summary implements Logged.
func (d *RebalanceRequested) Summary() string {
	if len(d.Arrived) == 0 {
		return fmt.Sprintf("%s: rebalance requested", d.Placement)
	}
	return fmt.Sprintf("%s: rebalance for %s", d.Placement, someOf(d.Arrived))
}
