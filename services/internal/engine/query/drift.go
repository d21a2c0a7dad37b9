package query

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// DriftRequest picks episodes of drift. An empty field picks all.
type DriftRequest struct {
	Placement events.PlacementID `json:"placement,omitempty"`
	// Namespace picks the ResourcePlacements in it, when no placement is named.
	Namespace string     `json:"namespace,omitempty"`
	Cluster   string     `json:"cluster,omitempty"`
	Object    events.Key `json:"object,omitempty"`
	// Ended is how many of the latest ended episodes to list after the open ones.
	Ended int `json:"ended,omitempty"`
}

func (req DriftRequest) picks(e *state.Episode) bool {
	inScope := req.Placement == e.Placement || req.Placement == "" && (req.Namespace == "" || req.Namespace == e.Placement.Namespace())
	return inScope && (req.Cluster == "" || req.Cluster == e.Cluster) && (req.Object == "" || req.Object == e.Object.Key)
}

// Drift lists episodes: the open ones, oldest first, and then the ended ones, newest first.
var Drift = NewQuery(Query[DriftRequest, []state.Episode]{
	Name: "drift",
	Needs: func(req DriftRequest) []Permission {
		switch {
		case req.Placement != "":
			return []Permission{OnPlacement("get", req.Placement)}
		case req.Namespace != "":
			return []Permission{OnPlacement("list", events.NewPlacementID(req.Namespace, ""))}
		}
		return []Permission{OnPlacement("list", ""), {Verb: "list", Group: placement.Group, Resource: "resourceplacements"}}
	},
	Answer: func(s *state.State, req DriftRequest, _ time.Time) ([]state.Episode, error) { return episodes(s, req) },
})

func episodes(s *state.State, req DriftRequest) ([]state.Episode, error) {
	list := []state.Episode{}
	for _, open := range s.Drifts.Open {
		for _, e := range open {
			if req.picks(e) {
				list = append(list, *e)
			}
		}
	}
	slices.SortFunc(list, func(a, b state.Episode) int { return cmp.Compare(a.ID, b.ID) })
	open := len(list)
	for _, e := range slices.Backward(s.Drifts.Ended) {
		if len(list)-open < req.Ended && req.picks(e) {
			list = append(list, *e)
		}
	}
	if req.Placement != "" && len(list) == 0 {
		if _, err := FindPlacement(s, req.Placement); err != nil {
			return nil, err
		}
	}
	if req.Cluster != "" && len(list) == 0 && s.Clusters[req.Cluster] == nil {
		return nil, NotFound("cluster", req.Cluster, nil)
	}
	return list, nil
}

// DriftChoice names episodes of one placement, as the user saw them listed.
type DriftChoice struct {
	Placement events.PlacementID `json:"placement"`
	Episodes  []uint64           `json:"episodes"`
}

func (c DriftChoice) needs() []Permission { return []Permission{OnPlacement("update", c.Placement)} }

func (c DriftChoice) find(s *state.State) (chosen []state.Episode, refs events.DriftRefs, err error) {
	if c.Placement == "" || len(c.Episodes) == 0 {
		return nil, refs, errors.New("name a placement and its episodes")
	}
	all, err := episodes(s, DriftRequest{Placement: c.Placement, Ended: state.KeptEpisodes})
	if err != nil {
		return nil, refs, err
	}
	byID := map[uint64]state.Episode{}
	for _, e := range all {
		byID[e.ID] = e
	}
	for _, id := range c.Episodes {
		e, found := byID[id]
		if !found {
			return nil, refs, fmt.Errorf("placement %s has no drift numbered %d", c.Placement, id)
		}
		chosen, refs.Episodes = append(chosen, e), append(refs.Episodes, e.Ref())
	}
	return chosen, refs, nil
}

// RepairDrift has agents overwrite drifts, whatever the apply strategy says. One that has ended is passed over.
var RepairDrift = NewCommand(Command[DriftChoice]{
	Name: "drift-repair", Needs: DriftChoice.needs,
	Decide: func(s *state.State, choice DriftChoice, _ time.Time) ([]events.Data, error) {
		_, refs, err := choice.find(s)
		return []events.Data{&events.DriftRepairOrdered{DriftRefs: refs}}, err
	},
})

// AcceptDrift records that the overrides that DriftOverrides gave have been applied.
var AcceptDrift = NewCommand(Command[DriftChoice]{
	Name: "drift-accept", Needs: DriftChoice.needs,
	Decide: func(s *state.State, choice DriftChoice, _ time.Time) ([]events.Data, error) {
		_, refs, err := choice.find(s)
		return []events.Data{&events.DriftAccepted{DriftRefs: refs}}, err
	},
})
