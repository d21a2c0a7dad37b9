package scheduler

import (
	"errors"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/scheduler/facts"
)

// RebalanceRequest names the placement to rebalance.
type RebalanceRequest struct {
	Placement events.PlacementID `json:"placement"`
}

// Rebalance is the command behind pennant rebalance.
var Rebalance = query.NewCommand(query.Command[RebalanceRequest]{
	Name: "rebalance",
	Needs: func(req RebalanceRequest) []query.Permission {
		return []query.Permission{query.OnPlacement("update", req.Placement)}
	},
	Decide: func(s *state.State, req RebalanceRequest, _ time.Time) ([]events.Data, error) {
		p, err := query.FindPlacement(s, req.Placement)
		if err != nil {
			return nil, err
		}
		if !p.Spec.Policy.Rebalances() {
			return nil, errors.New("there is nothing to rebalance: the placement is not PickN, and has no policy.replicas")
		}
		return []events.Data{&events.RebalanceRequested{PlacementRef: p.Ref()}}, nil
	},
})

// rebalanceForArrivals asks for a rebalance once a cluster that could have the placement has been there for long enough.
func (r *round) rebalanceForArrivals() *events.RebalanceRequested {
	arrivals := facts.Of(r.s).Arrivals[r.p.ID]
	var arrived []string
	for _, name := range state.SortedKeys(arrivals) {
		if r.whyExcluded(r.s.Clusters[name]).Reason != "" {
			continue
		}
		if due := arrivals[name].Add(time.Duration(r.policy.Rebalance.AfterSeconds) * time.Second); due.After(r.now) {
			r.result.WakeBy(due)
		} else {
			arrived = append(arrived, name)
		}
	}
	if len(arrived) == 0 {
		return nil
	}
	return &events.RebalanceRequested{PlacementRef: r.p.Ref(), Arrived: arrived}
}

// pickAfresh ranks the kept clusters of a PickN placement against all the others. One that could not
// be picked now stays, unless a user asks. A cluster is let go only when another takes its place.
func (r *round) pickAfresh(wanted int) {
	var contenders []candidate
	var staying, fit, unfit []string
	for _, name := range r.kept {
		switch c := r.s.Clusters[name]; {
		case r.whyExcluded(c).Reason == "":
			contenders, fit = append(contenders, candidate{Cluster: c, holds: true}), append(fit, name)
		case r.p.Rebalance.ByUser > r.p.Rebalance.Picked:
			unfit = append(unfit, name)
		default:
			staying = append(staying, name)
		}
	}
	r.kept = staying
	r.pickBest(append(contenders, r.candidates(r.shortlist())...), max(0, wanted-len(staying)))

	picked := map[string]bool{}
	for _, c := range r.picked {
		picked[c.Name] = true
	}
	// Those that are fit come first, and are the first to fill a place that is left.
	passedOver := slices.DeleteFunc(append(fit, unfit...), func(name string) bool { return picked[name] })
	spare := min(len(passedOver), max(0, wanted-r.size()))
	r.kept = append(r.kept, passedOver[:spare]...)
	r.drop(events.DropRebalance, passedOver[spare:])
}
