package scheduler

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pennant-fleet/pennant/events"
	clusterapi "github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/scheduler/facts"
)

// evictedPlacements lists the placements that an eviction waits for.
func evictedPlacements(s *state.State) (ids []string) {
	for id := range facts.Of(s).Evictions.Waiting {
		ids = append(ids, string(id))
	}
	return ids
}

// judgeEviction judges only a placement's oldest eviction, so that the next one sees its effect.
func judgeEviction(s *state.State, id events.PlacementID) decide.Result {
	waiting := facts.Of(s).Evictions.Waiting[id]
	if len(waiting) == 0 {
		return decide.Result{}
	}
	o := s.Objects[facts.EvictionKey(waiting[0])]
	cluster := state.Decode[placement.ClusterResourcePlacementEviction](o).Spec.ClusterName
	judged := &events.EvictionJudged{PlacementRef: events.PlacementRef{Placement: id}, Eviction: waiting[0], EvictionUID: o.UID, Cluster: cluster}
	if p := s.Placements[id]; p != nil {
		judged.PlacementRef = p.Ref()
	}
	judged.EvictionVerdict = judge(s, id, cluster)
	return decide.Result{Events: []events.Data{judged}, Cause: o.Seq}
}

// ForeseeDrain returns the verdict that an eviction from a cordoned cluster
// would get now. It calls one invalid that the next pick would undo.
func ForeseeDrain(s *state.State, p *state.Placement, cluster string) events.EvictionVerdict {
	if p.Spec.Policy != nil && tolerated(p.Spec.Policy, clusterapi.Cordon) {
		return events.EvictionVerdict{Message: "the placement tolerates the cordon, so it would come back"}
	}
	return judge(s, p.ID, cluster)
}

func judge(s *state.State, id events.PlacementID, cluster string) events.EvictionVerdict {
	if why := invalidEviction(s, id, cluster); why != "" {
		return events.EvictionVerdict{Message: why}
	}
	allowed, why := mayEvict(s, s.Placements[id], cluster)
	return events.EvictionVerdict{Valid: true, Executed: allowed, Message: why}
}

func invalidEviction(s *state.State, id events.PlacementID, cluster string) string {
	switch p := s.Placements[id]; {
	case p == nil:
		return "the placement does not exist"
	case s.Objects[id.Key()].Deleting:
		return "the placement is being deleted"
	case p.Spec.Policy.Type() == placement.PickFixed:
		return "the placement is PickFixed; edit its clusterNames instead"
	case p.Targets[cluster] == nil && s.Leftovers[id][cluster] == nil:
		return "the placement is not on that cluster"
	}
	return ""
}

func mayEvict(s *state.State, p *state.Placement, cluster string) (allowed bool, why string) {
	target := p.Targets[cluster]
	if target == nil {
		return true, "the placement is already being removed from the cluster"
	}
	if !target.Released() {
		return false, "nothing has been sent to the cluster yet"
	}
	// A cluster in the middle of an update still serves, so it is not among these.
	switch target.Phase() {
	case events.PhaseApplyFailed, events.PhaseDegraded:
		return true, "the placement has failed on the cluster, so no budget applies"
	case events.PhaseDiffReported, events.PhaseDiffFailed:
		return true, "the placement only reports differences, so no budget applies"
	}
	o := s.Objects[events.NewKey(placement.Group, placement.KindDisruptionBudget, "", p.ID.Name())]
	if o == nil || p.ID.Namespace() != "" {
		return true, "the placement has no disruption budget"
	}
	needed, unusable := mustStay(state.Decode[placement.ClusterResourcePlacementDisruptionBudget](o).Spec, p.Spec.Policy)
	if unusable != "" {
		return false, unusable
	}
	left := availableAfter(s, p, cluster)
	return left >= needed, fmt.Sprintf("the disruption budget needs %d available, and the eviction leaves %d", needed, left)
}

// mustStay returns how many clusters a budget keeps available, or why it allows no eviction.
func mustStay(budget placement.DisruptionBudgetSpec, policy *placement.Policy) (needed int, unusable string) {
	wanted, bounded := policy.Wanted()
	limit := budget.MinAvailable
	if limit == nil {
		limit = budget.MaxUnavailable
	}
	switch {
	case limit == nil:
		return 0, "the disruption budget sets neither maxUnavailable nor minAvailable"
	case !bounded && (budget.MinAvailable == nil || limit.Type != intstr.Int):
		return 0, "the disruption budget of a PickAll placement must be an integer minAvailable"
	}
	n, err := intstr.GetScaledValueFromIntOrPercent(limit, wanted, true)
	if err != nil {
		return 0, "the disruption budget is invalid: " + err.Error()
	}
	if budget.MinAvailable == nil {
		// Counted from the number wanted, so that an eviction which found no
		// replacement does not make room for the next.
		n = max(0, wanted-n)
	}
	return n, ""
}

// availableAfter counts the other clusters that are known to be available and are to stay.
func availableAfter(s *state.State, p *state.Placement, evicted string) (n int) {
	for name, target := range p.Targets {
		if name != evicted && target.Scheduled() && target.Phase() == events.PhaseAvailable && s.Clusters[name].Reachable() {
			n++
		}
	}
	return n
}
