package status

import (
	"cmp"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	membersfacts "github.com/pennant-fleet/pennant/services/members/facts"
)

// StandingOn returns how a placement stands on one cluster, or nil if it is not scheduled there.
func StandingOn(s *state.State, id events.PlacementID, cluster string) *Standing {
	p := s.Placements[id]
	if p == nil || p.Targets[cluster] == nil || !p.Targets[cluster].Scheduled() {
		return nil
	}
	return new(newJudge(s, p).standing(s.Clusters[cluster], p.Targets[cluster]))
}

// LeftoverOn returns what should be gone of a placement on one cluster, or nil.
func LeftoverOn(s *state.State, id events.PlacementID, cluster string) *Leftover {
	if !isLeftover(s, id, cluster) {
		return nil
	}
	return new(leftoverOn(s, id, cluster))
}

func isLeftover(s *state.State, id events.PlacementID, cluster string) bool {
	var target *state.Target
	if p := s.Placements[id]; p != nil {
		target = p.Targets[cluster]
	}
	if target != nil && (!target.Scheduled() || target.Outcome.Lingering()) {
		return true
	}
	// What a placement was applied again in time for is no leftover.
	return s.Leftovers[id][cluster] != nil && (target == nil || !s.Deferred(id, cluster))
}

// ObjectReport is one of a placement's objects on a cluster, with all that the member has said of it.
type ObjectReport struct {
	Key events.Key `json:"key"`
	// Problem is nil if the member has reported none.
	Problem  *events.Problem    `json:"problem,omitempty"`
	Warnings []string           `json:"warnings,omitempty"`
	Fields   []events.FieldDiff `json:"fields,omitempty"`
	// Unknown is set if the member has listed as many problems as it may, and none of this object.
	Unknown bool `json:"unknown,omitempty"`
}

// ObjectReports lists the objects that a cluster was last sent of a placement, and those that
// it has yet to remove. The ones with problems come first, in the member's order, which is worst first.
func ObjectReports(s *state.State, id events.PlacementID, cluster string) []*ObjectReport {
	var list []*ObjectReport
	byKey := map[events.Key]*ObjectReport{}
	of := func(key events.Key) *ObjectReport {
		if byKey[key] == nil {
			byKey[key] = &ObjectReport{Key: key}
			list = append(list, byKey[key])
		}
		return byKey[key]
	}
	_, outcome := membersfacts.LastReport(s, id, cluster)
	if outcome != nil {
		for _, problem := range outcome.Problems {
			of(problem.Key).Problem = &problem
		}
		for _, diff := range slices.Concat(outcome.Drifts, outcome.Diffs) {
			of(diff.Key).Fields = diff.Fields
		}
		for _, warning := range outcome.Warnings {
			of(warning.Key).Warnings = append(of(warning.Key).Warnings, warning.Message)
		}
	}
	if target := s.ReleasedTo(id, cluster); target != nil {
		for _, ref := range s.Placements[id].Variants[target.Variant].Objects() {
			report := of(ref.Key)
			report.Unknown = report.Problem == nil && outcome != nil && len(outcome.Problems) >= events.MaxProblems
		}
	}
	return list
}

// Carrier is a ClusterResourcePlacement that carries some of a namespace's objects.
type Carrier struct {
	// Placement and Health are set only if it shows its status in the namespace.
	Placement events.PlacementID `json:"placement,omitempty"`
	Health    Health             `json:"health,omitempty"`
	Objects   int                `json:"objects"`
}

// String says in a phrase what the namespace's users may know of it.
func (c Carrier) String() string {
	text := "a cluster-wide placement"
	if c.Placement != "" {
		text = "the cluster-wide placement " + string(c.Placement) + " (" + string(c.Health) + ")"
	}
	return text + " carries " + prose.Count(c.Objects, "object") + " of this namespace"
}

// CarriersOf lists the ClusterResourcePlacements whose newest revision has objects in a namespace.
func CarriersOf(s *state.State, namespace string) (list []Carrier) {
	for _, id := range s.MaySelect(state.NamespaceKey(namespace)) {
		p := s.Placements[id]
		if id.Namespace() != "" || p.Newest() == nil {
			continue
		}
		var carrier Carrier
		for _, ref := range p.Newest().Objects {
			if ref.Key.Namespace() == namespace {
				carrier.Objects++
			}
		}
		if statusNamespace(s, p) == namespace {
			carrier.Placement, carrier.Health = id, Summarize(s, p, Standings(s, p)).Health
		}
		if carrier.Objects > 0 {
			list = append(list, carrier)
		}
	}
	slices.SortFunc(list, func(a, b Carrier) int { return cmp.Or(cmp.Compare(a.Placement, b.Placement), b.Objects-a.Objects) })
	return list
}
