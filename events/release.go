package events

import (
	"encoding/json"
	"fmt"

	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

func init() {
	register[Released]()
	register[Withdrawn]()
}

// Settings say how members treat a placement's objects.
type Settings struct {
	Apply placement.ApplyStrategy `json:"apply"`
	// Mirror asks members to report their objects' status.
	Mirror bool `json:"mirror,omitempty"`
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
	Settings Settings          `json:"settings"`
	Variants []ReleasedVariant `json:"variants"`
}

// ReleasedVariant is a variant and the clusters that it goes to.
type ReleasedVariant struct {
	ID       Digest   `json:"id"`
	Revision int      `json:"revision"`
	Clusters []string `json:"clusters"`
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
