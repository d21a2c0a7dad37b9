package events

import (
	"slices"

	"github.com/pennant-fleet/pennant/internal/prose"
)

func init() {
	register[DriftDetected]()
	register[DriftContested]()
	register[DriftResolved]()
	register[DriftRepairOrdered]()
	register[DriftAccepted]()
}

// Drift is one object that differs, or did, on the cluster of its event.
type Drift struct {
	Placement PlacementID `json:"placement"`
	Object    ObjectDiff  `json:"object"`
	// Manager names the field managers that made the change, as far as the member knows them.
	Manager string `json:"manager,omitempty"`
	DriftDetail
	// Resolution is set in DriftResolved.
	Resolution Resolution `json:"resolution,omitempty"`
}

// Resolution says how a drift ended.
type Resolution string

// The resolutions.
const (
	// ResolvedRepaired means that the agent overwrote the change.
	ResolvedRepaired Resolution = "Repaired"
	// ResolvedMatching means that the object or its manifest changed so that they agree.
	ResolvedMatching Resolution = "Matching"
	// ResolvedAccepted is ResolvedMatching after a user accepted the drift.
	ResolvedAccepted Resolution = "Accepted"
	// ResolvedWithdrawn means that the object is no longer placed on the cluster.
	ResolvedWithdrawn Resolution = "Withdrawn"
)

// Drifts is what the drift service's events have in common.
type Drifts struct {
	Cluster string  `json:"cluster"`
	Drifts  []Drift `json:"drifts"`
	// Through numbers the last of the observed differences that the decision took in.
	Through uint64 `json:"through,omitempty"`
}

// FeatureLevel implements Leveled.
func (d *Drifts) FeatureLevel() int { return level2If(slices.ContainsFunc(d.Drifts, Drift.isSet)) }

// Scope implements Logged.
func (d *Drifts) Scope() Scope {
	scope := Scope{Clusters: []string{d.Cluster}}
	for _, drift := range d.Drifts {
		scope.Placements, scope.Objects = append(scope.Placements, drift.Placement), append(scope.Objects, drift.Object.Key)
	}
	return scope
}

// summary words an event, with details if it has one drift.
func (d *Drifts) summary(verb string, detail func(Drift) string) string {
	if len(d.Drifts) != 1 {
		return d.Cluster + ": " + prose.Count(len(d.Drifts), "drift") + " " + verb
	}
	return d.Cluster + ": drift of " + string(d.Drifts[0].Object.Key) + " " + verb + detail(d.Drifts[0])
}

func (d Drift) by() string {
	if d.Manager == "" {
		return ""
	}
	return ", changed by " + d.Manager
}

// DriftDetected opens an episode for each drift, or updates the one that is open.
type DriftDetected struct{ Drifts }

// EventType implements Data.
func (*DriftDetected) EventType() string { return "dev.pennant.drift.detected.v1" }

// Summary implements Logged.
func (d *DriftDetected) Summary() string {
	if len(d.Drifts.Drifts) == 1 && d.Drifts.Drifts[0].Unrepaired {
		return d.summary("is left after the repair", Drift.by)
	}
	return d.summary("detected", Drift.by)
}

// DriftContested is DriftDetected for fields that another controller keeps rewriting.
type DriftContested struct{ Drifts }

// EventType implements Data.
func (*DriftContested) EventType() string { return "dev.pennant.drift.contested.v1" }

// Summary implements Logged.
func (d *DriftContested) Summary() string { return d.summary("contested", Drift.by) }

// DriftResolved ends episodes. Its drifts carry a key and a resolution.
type DriftResolved struct{ Drifts }

// EventType implements Data.
func (*DriftResolved) EventType() string { return "dev.pennant.drift.resolved.v1" }

// Summary implements Logged.
func (d *DriftResolved) Summary() string {
	return d.summary("resolved", func(drift Drift) string { return ": " + string(drift.Resolution) })
}

// DriftRef names a user's choice of one episode.
type DriftRef struct {
	Episode   uint64      `json:"episode"`
	Cluster   string      `json:"cluster"`
	Placement PlacementID `json:"placement"`
	Key       Key         `json:"key"`
}

// DriftRefs is what users' events about drift have in common.
type DriftRefs struct {
	Episodes []DriftRef `json:"episodes"`
}

// Scope implements Logged.
func (d *DriftRefs) Scope() (scope Scope) {
	for _, ref := range d.Episodes {
		scope.Objects, scope.Placements = append(scope.Objects, ref.Key), append(scope.Placements, ref.Placement)
		scope.Clusters = append(scope.Clusters, ref.Cluster)
	}
	return scope
}

// DriftRepairOrdered has agents overwrite drifts that they were holding.
type DriftRepairOrdered struct{ DriftRefs }

// EventType implements Data.
func (*DriftRepairOrdered) EventType() string { return "dev.pennant.drift.repair.ordered.v1" }

// Summary implements Logged.
func (d *DriftRepairOrdered) Summary() string {
	return "repair of " + prose.Count(len(d.Episodes), "drift") + " ordered"
}

// DriftAccepted records that a user has made overrides of drifts.
type DriftAccepted struct{ DriftRefs }

// EventType implements Data.
func (*DriftAccepted) EventType() string { return "dev.pennant.drift.accepted.v1" }

// Summary implements Logged.
func (d *DriftAccepted) Summary() string { return prose.Count(len(d.Episodes), "drift") + " accepted" }
