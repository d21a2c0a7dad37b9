package status

import (
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	overridefacts "github.com/pennant-fleet/pennant/services/override/facts"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/scheduler"
)

// A status stays bounded however many clusters fail.
const (
	// A placement on more than smallFleet clusters lists those with something to
	// tell, and others up to sampledClusters: a list of placements that described
	// every healthy cluster would take a hundred megabytes.
	smallFleet, sampledClusters = 50, 10
	// maxDetails counts the objects and fields listed over all clusters.
	maxDetails = 1000
	// These bound, in bytes, the text about a cluster and about an object or a field.
	maxMessage, maxDetail = 2048, 512
)

func init() {
	for _, kind := range []string{"ClusterResourcePlacement", "ResourcePlacement"} {
		display.RegisterStatus(kind+"."+placement.Group, func(s *state.State, o *state.Object, detail display.Detail) placement.PlacementStatus {
			id, _ := o.Key.Placement()
			return Placement(s, s.Placements[id], detail)
		})
	}
}

// Placement returns a placement's status.
func Placement(s *state.State, p *state.Placement, detail display.Detail) placement.PlacementStatus {
	standings := unsortedStandings(s, p)
	status := placement.PlacementStatus{
		Conditions:    slices.Concat(rollout.Conditions(s, p), scheduler.MismatchCondition(s, p), conditions(s, p, standings)),
		ClusterTotals: totals(s, standings),
	}
	status.Conditions = append(display.SetAside(s, s.Objects[p.ID.Key()]), status.Conditions...)
	kind := p.ID.Key().Kind()
	for i := range status.Conditions {
		status.Conditions[i].Type = kind + status.Conditions[i].Type
	}
	if detail == display.Brief {
		return status
	}
	if p.ID.Namespace() == "" && p.Spec.StatusReportingScope == placement.NamespaceAccessible {
		status.Conditions = append(status.Conditions, statusSynced(s, p))
	}
	if revision := shownRevision(s, p, standings); revision != nil {
		status.ObservedResourceIndex = strconv.Itoa(revision.Index)
		status.SelectedResources = selectedResources(s, revision)
	}
	if p.SchedulePending() {
		return status
	}
	details := maxDetails
	for _, st := range listed(p, standings) {
		entry := clusterStatus(p, st, &details)
		if !p.External() {
			entry.ObservedResourceIndex = status.ObservedResourceIndex
		}
		status.PlacementStatuses = append(status.PlacementStatuses, entry)
	}
	status.ClusterTotals.Listed = len(status.PlacementStatuses)
	status.PlacementStatuses = append(status.PlacementStatuses, unfilled(p, len(standings))...)
	return status
}

// listed chooses the clusters that a status describes. It sorts the standings.
func listed(p *state.Placement, standings []Standing) []Standing {
	slices.SortFunc(standings, Standing.compare)
	if len(standings) <= smallFleet {
		return standings
	}
	var telling, others []Standing
	for _, st := range standings {
		o := p.Targets[st.Cluster].Outcome
		if st.Health.Compare(Stale) <= 0 || o != nil && len(o.Problems)+len(o.Drifts)+len(o.Diffs) > 0 {
			telling = append(telling, st)
			if len(telling) == display.MaxListedClusters {
				break
			}
		} else if len(others) < sampledClusters {
			others = append(others, st)
		}
	}
	return append(telling, others[:min(len(others), max(0, sampledClusters-len(telling)))]...)
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "..."
}

// statusSynced says whether the status can be read inside the selected namespace.
func statusSynced(s *state.State, p *state.Placement) metav1.Condition {
	c := display.Condition("ClusterResourcePlacementStatusSynced", metav1.ConditionFalse, "StatusSyncFailed",
		"the selected namespace does not exist", p.Generation, p.Selection.Time)
	if namespace := statusNamespace(s, p); namespace != "" {
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, "StatusSyncSucceeded", "the status is served in "+namespace
	}
	return c
}

func totals(s *state.State, standings []Standing) *placement.ClusterTotals {
	totals := &placement.ClusterTotals{Selected: len(standings)}
	for _, st := range standings {
		switch health := st.Health; {
		case health == Available:
			totals.Available++
		case health == Differs:
			totals.Differing++
		// A log at feature level 1 shows the totals that v0.1.0 showed.
		case health == RolledBack && s.Features.Level() > 1:
			totals.RolledBack++
		case health == Failed:
			totals.Failed++
		case health == Stale || health == Held:
			totals.Stale++
		default:
			totals.Progressing++
		}
	}
	return totals
}

// shownRevision is the wanted revision or, under staged runs, the one on which
// all clusters agree.
func shownRevision(s *state.State, p *state.Placement, standings []Standing) *state.Revision {
	if !p.External() {
		return rollout.WantedRevision(s, p)
	}
	if len(standings) == 0 || slices.ContainsFunc(standings, func(st Standing) bool { return st.Revision != standings[0].Revision }) {
		return nil
	}
	return p.Revision(standings[0].Revision)
}

// selectedResources lists an envelope in place of its contents.
func selectedResources(s *state.State, revision *state.Revision) (list []placement.ResourceIdentifier) {
	envelopes := map[events.Key]bool{}
	for _, ref := range revision.Objects {
		if ref.Envelope == "" {
			list = append(list, identifier(ref.Key, s.Stored(ref.Digest).Whole.Version))
		} else if !envelopes[ref.Envelope] {
			envelopes[ref.Envelope] = true
			list = append(list, identifier(ref.Envelope, placement.Version))
		}
	}
	return list
}

func identifier(key events.Key, version string) placement.ResourceIdentifier {
	return placement.ResourceIdentifier{Group: key.Group(), Version: version, Kind: key.Kind(), Namespace: key.Namespace(), Name: key.Name()}
}

// unfilled gives an entry to each slot that a rejected cluster might have had.
func unfilled(p *state.Placement, picked int) (entries []placement.ClusterStatus) {
	slots := min(p.Schedule.Wanted-picked, display.MaxListedClusters)
	for _, rejected := range p.Schedule.Rejected {
		for range min(rejected.Count, slots-len(entries)) {
			entries = append(entries, placement.ClusterStatus{Conditions: []metav1.Condition{
				display.Condition(placement.StepScheduled, metav1.ConditionFalse, "ScheduleFailed", scheduler.Advised(rejected.Reason), p.Generation, p.Schedule.Time),
			}})
		}
	}
	return entries
}

// ClusterStatus returns the entry of placementStatuses for one standing.
func ClusterStatus(p *state.Placement, st Standing) placement.ClusterStatus {
	return clusterStatus(p, st, new(maxDetails))
}

// clusterStatus takes what it lists of objects and fields out of details.
func clusterStatus(p *state.Placement, st Standing, details *int) placement.ClusterStatus {
	entry := placement.ClusterStatus{ClusterName: st.Cluster, Conditions: ClusterConditions(p, st)}
	target := p.Targets[st.Cluster]
	variant := p.Variants[target.Variant]
	if variant == nil {
		return entry
	}
	entry.ObservedResourceIndex = strconv.Itoa(variant.Revision)
	entry.ApplicableClusterResourceOverrides, entry.ApplicableResourceOverrides = overridefacts.Snapshots(variant)
	if target.Outcome != nil {
		objectReports{revision: p.Revision(variant.Revision), target: target, details: details}.fill(&entry)
	}
	return entry
}
