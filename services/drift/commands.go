package drift

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/drift/facts"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
)

// Request picks episodes of drift. An empty field picks all.
type Request struct {
	Placement events.PlacementID `json:"placement,omitempty"`
	// Namespace picks the ResourcePlacements in it, when no placement is named.
	Namespace string     `json:"namespace,omitempty"`
	Cluster   string     `json:"cluster,omitempty"`
	Object    events.Key `json:"object,omitempty"`
	// Ended is how many of the latest ended episodes to list after the open ones.
	Ended int `json:"ended,omitempty"`
}

func (req Request) picks(e *facts.Episode) bool {
	inScope := req.Placement == e.Placement || req.Placement == "" && (req.Namespace == "" || req.Namespace == e.Placement.Namespace())
	return inScope && (req.Cluster == "" || req.Cluster == e.Cluster) && (req.Object == "" || req.Object == e.Object.Key)
}

// Episodes lists episodes: the open ones, oldest first, and then the ended ones, newest first.
var Episodes = query.NewQuery(query.Query[Request, []facts.Episode]{
	Name: "drift",
	Needs: func(req Request) []query.Permission {
		switch {
		case req.Placement != "":
			return []query.Permission{query.OnPlacement("get", req.Placement)}
		case req.Namespace != "":
			return []query.Permission{query.OnPlacement("list", events.NewPlacementID(req.Namespace, ""))}
		}
		return []query.Permission{query.OnPlacement("list", ""), {Verb: "list", Group: placement.Group, Resource: "resourceplacements"}}
	},
	Answer: func(s *state.State, req Request, _ time.Time) ([]facts.Episode, error) {
		return episodes(s, req)
	},
})

func episodes(s *state.State, req Request) ([]facts.Episode, error) {
	list := []facts.Episode{}
	for _, open := range facts.Of(s).Open {
		for _, e := range open {
			if req.picks(e) {
				list = append(list, *e)
			}
		}
	}
	slices.SortFunc(list, func(a, b facts.Episode) int { return cmp.Compare(a.ID, b.ID) })
	open := len(list)
	for _, e := range slices.Backward(facts.Of(s).Ended) {
		if len(list)-open < req.Ended && req.picks(e) {
			list = append(list, *e)
		}
	}
	if req.Placement != "" && len(list) == 0 {
		if _, err := query.FindPlacement(s, req.Placement); err != nil {
			return nil, err
		}
	}
	if req.Cluster != "" && len(list) == 0 && tenancy.KnownMissing(s, cmp.Or(req.Placement.Namespace(), req.Namespace), req.Cluster) {
		return nil, query.NotFound("cluster", req.Cluster, nil)
	}
	return list, nil
}

// Choice names episodes of one placement, as the user saw them listed.
type Choice struct {
	Placement events.PlacementID `json:"placement"`
	Episodes  []uint64           `json:"episodes"`
	// Shown, if set, is the Sum of those episodes. The choice is refused once other values differ.
	Shown events.Digest `json:"shown,omitempty"`
}

// Sum tells apart what episodes say differs.
func Sum(episodes ...facts.Episode) events.Digest {
	var text []byte
	for _, e := range episodes {
		fields, _ := json.Marshal(e.Object.Fields) // They were decoded from JSON.
		text = append(text, fields...)
	}
	return events.Sum(text)
}

func (c Choice) needs() []query.Permission {
	return []query.Permission{query.OnPlacement("update", c.Placement)}
}

func (c Choice) find(s *state.State) (chosen []facts.Episode, refs events.DriftRefs, err error) {
	if c.Placement == "" || len(c.Episodes) == 0 {
		return nil, refs, errors.New("name a placement and its episodes")
	}
	all, err := episodes(s, Request{Placement: c.Placement, Ended: facts.KeptEpisodes})
	if err != nil {
		return nil, refs, err
	}
	byID := map[uint64]facts.Episode{}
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
	if c.Shown != "" && c.Shown != Sum(chosen...) {
		return nil, refs, errors.New("nothing was done: the object has been changed again on the member since you looked")
	}
	return chosen, refs, nil
}

// Repair has agents overwrite drifts, whatever the apply strategy says. One that has
// ended is passed over, and if all have, the order is refused.
var Repair = query.NewCommand(query.Command[Choice]{
	Name: "drift-repair", Needs: Choice.needs,
	Decide: func(s *state.State, choice Choice, _ time.Time) ([]events.Data, error) {
		chosen, _, err := choice.find(s)
		if err != nil {
			return nil, err
		}
		order := new(events.DriftRepairOrdered)
		for _, e := range chosen {
			if e.Ended.IsZero() {
				order.Episodes = append(order.Episodes, e.Ref())
			}
		}
		if e := &chosen[0]; len(order.Episodes) == 0 {
			return nil, fmt.Errorf("nothing to repair: the drift of %s on %s has ended (%s)", e.Object.Key, e.Cluster, Describe(e))
		}
		return []events.Data{order}, nil
	},
})

// Accept records that the overrides that Overrides gave have been applied.
var Accept = query.NewCommand(query.Command[Choice]{
	Name: "drift-accept", Needs: Choice.needs,
	Decide: func(s *state.State, choice Choice, _ time.Time) ([]events.Data, error) {
		_, refs, err := choice.find(s)
		return []events.Data{&events.DriftAccepted{DriftRefs: refs}}, err
	},
})
