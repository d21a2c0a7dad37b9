package events

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

func init() {
	register[Released]()
	register[Withdrawn]()
	register[DeletionReleased]()
}

// Settings say how members treat a placement's objects.
type Settings struct {
	Apply placement.ApplyStrategy `json:"apply"`
	// Mirror asks members to report their objects' status.
	Mirror bool `json:"mirror,omitempty"`
	// Tenancy is set if some objects are applied with a tenant's rights.
	Tenancy *Tenancy `json:"tenancy,omitempty"`
}

// Sum tells settings apart.
func (s Settings) Sum() Digest {
	text, _ := json.Marshal(s) // it holds nothing that can fail
	return Sum(text)
}

// Released sends variants of a placement to clusters. The event's sequence
// identifies the release in members' reports.
type Released struct {
	PlacementRef
	// Settings are the placement's. If they are new, every cluster that has the
	// placement gets them, and otherwise those in Variants do.
	Settings Settings          `json:"settings"`
	Variants []ReleasedVariant `json:"variants"`
	// Interim lists those of these clusters that get other settings for now.
	Interim []InterimSettings `json:"interim,omitempty"`
}

// InterimSettings are what some clusters have until the placement's own
// settings, which let an agent write more, have passed the gates.
type InterimSettings struct {
	Settings Settings `json:"settings"`
	Clusters []string `json:"clusters"`
}

// ReleasedVariant is a variant and the clusters that it goes to.
type ReleasedVariant struct {
	ID       Digest   `json:"id"`
	Revision int      `json:"revision"`
	Clusters []string `json:"clusters"`
	// NoOverwrite has the agents report existing objects that differ, and not adopt them yet.
	NoOverwrite bool `json:"noOverwrite,omitempty"`
	// Sizes are the clusters' shares, if the placement divides replicas.
	Sizes []Size `json:"sizes,omitempty"`
}

// FeatureLevel implements Leveled.
func (d *Released) FeatureLevel() int {
	return level2If(d.Settings.Apply.OwnAdopted || d.Settings.Tenancy != nil || len(d.Interim) > 0 ||
		slices.ContainsFunc(d.Variants, func(v ReleasedVariant) bool { return v.NoOverwrite || len(v.Sizes) > 0 }))
}

// Clusters lists every cluster that the release goes to.
func (d *Released) Clusters() (names []string) {
	for _, variant := range d.Variants {
		names = append(names, variant.Clusters...)
	}
	return names
}

// EventType implements Data.
func (*Released) EventType() string { return "dev.pennant.released.v1" }

// Scope implements Logged.
func (d *Released) Scope() Scope { return d.scope(d.Clusters()) }

// Summary implements Logged.
func (d *Released) Summary() string {
	if len(d.Variants) == 0 && len(d.Interim) > 0 {
		return fmt.Sprintf("%s: new settings let agents write more, so they pass the gates", d.Placement)
	}
	if len(d.Variants) == 0 {
		return fmt.Sprintf("%s: new settings released", d.Placement)
	}
	revision := 0
	for _, variant := range d.Variants {
		revision = max(revision, variant.Revision)
	}
	return fmt.Sprintf("%s: revision %d released to %s", d.Placement, revision, prose.Count(len(d.Clusters()), "cluster"))
}

// Withdrawn takes a placement back from clusters that are no longer scheduled.
type Withdrawn struct {
	PlacementRef
	Clusters []string `json:"clusters"`
}

// EventType implements Data.
func (*Withdrawn) EventType() string { return "dev.pennant.withdrawn.v1" }

// Scope implements Logged.
func (d *Withdrawn) Scope() Scope { return d.scope(d.Clusters) }

// Summary implements Logged.
func (d *Withdrawn) Summary() string {
	return fmt.Sprintf("%s: withdrawn from %s", d.Placement, prose.Count(len(d.Clusters), "cluster"))
}

// DeletionReleased sends the withdrawals of a deleted placement that waited for
// maintenance windows and freezes.
type DeletionReleased struct {
	Placement PlacementID `json:"placement"`
	Clusters  []string    `json:"clusters"`
	// Reason is set if a user let the deletion pass as a hotfix.
	Reason string `json:"reason,omitempty"`
}

// EventType implements Data.
func (*DeletionReleased) EventType() string { return "dev.pennant.deletion.released.v1" }

// FeatureLevel implements Leveled.
func (*DeletionReleased) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (d *DeletionReleased) Scope() Scope {
	return PlacementRef{Placement: d.Placement}.scope(d.Clusters)
}

// Summary implements Logged.
func (d *DeletionReleased) Summary() string {
	return withReason(fmt.Sprintf("%s: deletion released to %s", d.Placement, prose.Count(len(d.Clusters), "cluster")), d.Reason)
}
