package query

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout"
)

// RolloutRequest names a placement.
type RolloutRequest struct {
	Placement events.PlacementID `json:"placement"`
}

func (req RolloutRequest) reads() []Permission {
	return []Permission{OnPlacement("get", req.Placement)}
}
func (req RolloutRequest) writes() []Permission {
	return []Permission{OnPlacement("update", req.Placement)}
}

// RolloutStatus says how a placement's rollout stands and what it waits for.
var RolloutStatus = NewQuery(Query[RolloutRequest, rollout.Report]{
	Name: "rollout-status", Needs: RolloutRequest.reads,
	Answer: func(s *state.State, req RolloutRequest, now time.Time) (rollout.Report, error) {
		p, err := FindPlacement(s, req.Placement)
		if err != nil {
			return rollout.Report{}, err
		}
		return rollout.Describe(s, p, now), nil
	},
})

// RevisionRecord is one retained revision of a placement.
type RevisionRecord struct {
	Revision int       `json:"revision"`
	Time     time.Time `json:"time"`
	// Cause is the sequence of the write behind it.
	Cause   uint64 `json:"cause"`
	Objects int    `json:"objects"`
	// Changed lists the objects added, edited or removed since the retained revision before it.
	Changed []events.Key `json:"changed,omitempty"`
	// Clusters counts those that have it now.
	Clusters int `json:"clusters"`
	// Good is set if it went out in full, and LastGood for the latest that did.
	Good       bool        `json:"good,omitempty"`
	LastGood   bool        `json:"lastGood,omitempty"`
	RolledBack bool        `json:"rolledBack,omitempty"`
	Runs       []RunRecord `json:"runs,omitempty"`
}

// RunRecord is a staged run of a revision. One that goes on has no result.
type RunRecord struct {
	Name   string           `json:"name"`
	Result events.RunResult `json:"result,omitempty"`
}

// RolloutHistory lists a placement's retained revisions, oldest first.
var RolloutHistory = NewQuery(Query[RolloutRequest, []RevisionRecord]{
	Name: "rollout-history", Needs: RolloutRequest.reads,
	Answer: func(s *state.State, req RolloutRequest, _ time.Time) ([]RevisionRecord, error) {
		p, err := FindPlacement(s, req.Placement)
		if err != nil {
			return nil, err
		}
		records := make([]RevisionRecord, len(p.Revisions))
		for i, revision := range p.Revisions {
			if records[i] = revisionRecord(s, p, revision); i > 0 {
				records[i].Changed = changedObjects(p.Revisions[i-1], revision)
			}
		}
		return records, nil
	},
})

func revisionRecord(s *state.State, p *state.Placement, revision *state.Revision) RevisionRecord {
	r := s.Rollouts.Of(p.ID)
	good, found := r.LastGood()
	record := RevisionRecord{
		Revision: revision.Index, Time: revision.Time, Cause: revision.Cause, Objects: len(revision.Objects),
		Good: slices.Contains(r.Good, revision.Index), LastGood: found && good == revision.Index,
		RolledBack: r.Rollback != nil && r.Rollback.From == revision.Index && r.Rollback.To != revision.Index,
	}
	for _, t := range p.Targets {
		if t.Released() && p.Variants[t.Variant].Revision == revision.Index {
			record.Clusters++
		}
	}
	for _, key := range s.Rollouts.RunsOf[p.ID] {
		if run := s.Rollouts.Runs[key]; run.Strategy != nil && run.PlacementUID == p.UID && run.Revision == revision.Index {
			record.Runs = append(record.Runs, RunRecord{Name: key.Name(), Result: run.Result})
		}
	}
	return record
}

func changedObjects(before, after *state.Revision) (keys []events.Key) {
	for _, ref := range after.Objects {
		if old, _ := before.Find(ref.Key); old.Digest != ref.Digest {
			keys = append(keys, ref.Key)
		}
	}
	for _, ref := range before.Objects {
		if _, kept := after.Find(ref.Key); !kept {
			keys = append(keys, ref.Key)
		}
	}
	return keys
}

// Rollouts reports on the placements that use staged runs or whose rollout is not complete.
var Rollouts = NewQuery(Query[PlacementsRequest, Page[rollout.Report]]{
	Name:  "rollouts",
	Needs: func(req PlacementsRequest) []Permission { return OnPlacements(req.Namespace) },
	Answer: func(s *state.State, req PlacementsRequest, now time.Time) (Page[rollout.Report], error) {
		ids := slices.DeleteFunc(placementsIn(s, req.Namespace), func(id events.PlacementID) bool { return s.Placements[id] == nil })
		reports := page(s, now, ids, req.After, PlacementsPerPage, func(id events.PlacementID) rollout.Report {
			return rollout.Describe(s, s.Placements[id], now)
		})
		reports.Items = slices.DeleteFunc(reports.Items, func(r rollout.Report) bool { return r.Run == "" && r.Phase == rollout.Complete })
		return reports, nil
	},
})
