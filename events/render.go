package events

import (
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/internal/prose"
)

func init() {
	register[Rendered]()
	register[ManifestsStored]()
}

// Rendered is the override service's answer for a placement. It lists only
// the clusters whose variant or failure changed, and may list none.
type Rendered struct {
	PlacementRef
	Revisions []RenderedRevision `json:"revisions,omitempty"`
	// Manifests are the patched manifests that the log does not hold yet.
	Manifests []Manifest `json:"manifests,omitempty"`
	// Derived holds further ones as differences.
	Derived []DerivedManifest `json:"derived,omitempty"`
	// Partial is set on an event that only stores variants, because there are too
	// many to make at once. A later one gives them to clusters.
	Partial bool `json:"partial,omitempty"`
}

// RenderedRevision says what clusters get of one revision.
type RenderedRevision struct {
	Index int `json:"index"`
	// Digest is the revision's, since an unused index can be cut again.
	Digest   Digest            `json:"digest"`
	Variants []RenderedVariant `json:"variants,omitempty"`
	Failures []RenderFailure   `json:"failures,omitempty"`
}

// Variant is a revision after overrides, as a delta to it.
type Variant struct {
	// ID sums all that went into it: the revision, the overrides' versions, the
	// rules that matched and the values of their variables.
	ID       Digest        `json:"id"`
	Replaced []ManifestRef `json:"replaced,omitempty"`
	Dropped  []Key         `json:"dropped,omitempty"`
	// Overrides lists those that applied, in order.
	Overrides []OverrideRef `json:"overrides,omitempty"`
}

// OverrideRef names one version of an override.
type OverrideRef struct {
	Key Key `json:"key"`
	// Index counts the override's edits from 0.
	Index int64 `json:"index"`
}

// RenderedVariant is a variant and the clusters that now get it.
type RenderedVariant struct {
	Variant
	// Like names a stored variant that this one continues. It has all that the other
	// does to the objects which are the same in both revisions, and Replaced and
	// Dropped are about the remaining ones.
	Like     Digest   `json:"like,omitempty"`
	Clusters []string `json:"clusters"`
}

// RenderFailure lists the clusters for which one patch failed.
type RenderFailure struct {
	Message  string   `json:"message"`
	Clusters []string `json:"clusters"`
}

// EventType implements Data.
func (*Rendered) EventType() string { return "dev.pennant.rendered.v1" }

// FeatureLevel implements Leveled.
func (d *Rendered) FeatureLevel() int {
	return level2If(d.Partial || len(d.Derived) > 0 || slices.ContainsFunc(d.Revisions, func(r RenderedRevision) bool {
		return slices.ContainsFunc(r.Variants, func(v RenderedVariant) bool { return v.Like != "" })
	}))
}

// Scope implements Logged.
func (d *Rendered) Scope() Scope {
	var clusters []string
	for _, revision := range d.Revisions {
		for _, variant := range revision.Variants {
			clusters = append(clusters, variant.Clusters...)
		}
		for _, failure := range revision.Failures {
			clusters = append(clusters, failure.Clusters...)
		}
	}
	return d.scope(clusters)
}

// Summary implements Logged.
func (d *Rendered) Summary() string {
	if len(d.Revisions) == 0 {
		return fmt.Sprintf("%s: rendering unchanged", d.Placement)
	}
	last := d.Revisions[len(d.Revisions)-1]
	if d.Partial {
		return fmt.Sprintf("%s: %s of revision %d stored", d.Placement, prose.Count(len(last.Variants), "variant"), last.Index)
	}
	text := fmt.Sprintf("%s: revision %d rendered in %s", d.Placement, last.Index, prose.Count(len(last.Variants), "variant"))
	if len(last.Failures) > 0 {
		text += "; failed: " + last.Failures[0].Message
	}
	return text
}

// ManifestsStored carries patched manifests ahead of a Rendered event that
// would be too large with them.
type ManifestsStored struct {
	PlacementRef
	Manifests []Manifest        `json:"manifests"`
	Derived   []DerivedManifest `json:"derived,omitempty"`
}

// FeatureLevel implements Leveled.
func (d *ManifestsStored) FeatureLevel() int { return level2If(len(d.Derived) > 0) }

// EventType implements Data.
func (*ManifestsStored) EventType() string { return "dev.pennant.manifests.stored.v1" }

// Scope implements Logged.
func (d *ManifestsStored) Scope() Scope { return d.scope(nil) }

// Summary implements Logged.
func (d *ManifestsStored) Summary() string {
	return fmt.Sprintf("%s: %s stored", d.Placement, prose.Count(len(d.Manifests)+len(d.Derived), "patched manifest"))
}
