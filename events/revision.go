package events

import "fmt"

func init() { register[RevisionCut]() }

// PlacementRef names one incarnation of a placement. The fold drops a
// decision about a placement that has since been deleted or recreated.
type PlacementRef struct {
	Placement PlacementID `json:"placement"`
	UID       string      `json:"uid"`
}

func (r PlacementRef) scope(clusters []string) Scope {
	return Scope{Placements: []PlacementID{r.Placement}, Clusters: clusters}
}

// RevisionCut is the selector's answer to a change in what a placement
// selects, as a delta to the newest revision. An answer with the newest
// revision's digest, or with Invalid set, makes no new revision.
type RevisionCut struct {
	PlacementRef
	// Digest sums the whole selection.
	Digest  Digest        `json:"digest,omitempty"`
	Set     []ManifestRef `json:"set,omitempty"`
	Removed []Key         `json:"removed,omitempty"`
	// Bundles lists the selected bundles, whose objects are among the revision's.
	Bundles []BundleVersion `json:"bundles,omitempty"`
	// IfNeeded lists, sorted, the dependencies of a revision with charts. Each goes only to
	// the clusters whose output needs it.
	IfNeeded []Key `json:"ifNeeded,omitempty"`
	// Dependencies replaces the placement's record of them. It is absent if that still holds.
	Dependencies *Dependencies `json:"dependencies,omitempty"`
	// Unmatched describes each selector that selects nothing, and each bundle whose source fails.
	Unmatched []string `json:"unmatched,omitempty"`
	// Invalid says why the selectors cannot be used. What was placed stays.
	Invalid string `json:"invalid,omitempty"`
}

// EventType implements Data.
func (*RevisionCut) EventType() string { return "dev.pennant.revision.cut.v1" }

// FeatureLevel implements Leveled.
func (d *RevisionCut) FeatureLevel() int {
	return level2If(len(d.Bundles) > 0 || d.Dependencies != nil)
}

// Scope implements Logged.
func (d *RevisionCut) Scope() Scope { return d.scope(nil) }

// Summary implements Logged.
func (d *RevisionCut) Summary() string {
	bundles := ""
	for _, bundle := range d.Bundles {
		bundles += "; " + bundle.String()
	}
	switch {
	case d.Invalid != "":
		return fmt.Sprintf("%s: invalid selection: %s", d.Placement, d.Invalid)
	case len(d.Set)+len(d.Removed) == 0 && bundles != "":
		return fmt.Sprintf("%s: selected%s", d.Placement, bundles[1:])
	case len(d.Set)+len(d.Removed) == 0:
		return fmt.Sprintf("%s: selection unchanged", d.Placement)
	}
	return fmt.Sprintf("%s: revision cut, %d set and %d removed%s", d.Placement, len(d.Set), len(d.Removed), bundles)
}
