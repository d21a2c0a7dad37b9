package rollout

import (
	"context"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// Ref names a placement.
type Ref struct {
	Placement events.PlacementID `json:"placement"`
	// Edition, if set, is the one that a report showed. A command is refused once the placement has another.
	Edition uint64 `json:"edition,omitempty"`
}

func (req Ref) reads() []query.Permission {
	return []query.Permission{query.OnPlacement("get", req.Placement)}
}
func (req Ref) writes() []query.Permission {
	return []query.Permission{query.OnPlacement("update", req.Placement)}
}

// Status says how a placement's rollout stands and what it waits for.
var Status = query.NewQuery(query.Query[Ref, Report]{
	Name: "rollout-status", Needs: Ref.reads,
	Answer: func(s *state.State, req Ref, now time.Time) (Report, error) {
		p, err := query.FindPlacement(s, req.Placement)
		if err != nil {
			return Report{}, err
		}
		return Describe(s, p, now), nil
	},
})

// RevisionRecord is one retained revision of a placement.
type RevisionRecord struct {
	Revision int       `json:"revision"`
	Time     time.Time `json:"time"`
	// Cause is the sequence of the write behind it.
	Cause   uint64 `json:"cause"`
	Objects int    `json:"objects"`
	// Bundles says where the objects of each bundle came from.
	Bundles []events.BundleVersion `json:"bundles,omitempty"`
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

// History lists a placement's retained revisions, oldest first.
var History = query.NewQuery(query.Query[Ref, []RevisionRecord]{
	Name: "rollout-history", Needs: Ref.reads,
	Answer: func(s *state.State, req Ref, _ time.Time) ([]RevisionRecord, error) {
		p, err := query.FindPlacement(s, req.Placement)
		if err != nil {
			return nil, err
		}
		records := make([]RevisionRecord, len(p.Revisions))
		for i, revision := range p.Revisions {
			records[i] = revisionRecord(s, p, revision)
			if i > 0 {
				records[i].Changed = changedObjects(p.Revisions[i-1], revision)
			}
		}
		return records, nil
	},
})

func revisionRecord(s *state.State, p *state.Placement, revision *state.Revision) RevisionRecord {
	r := facts.Of(s).For(p.ID)
	good, found := r.LastGood()
	record := RevisionRecord{
		Revision: revision.Index, Time: revision.Time, Cause: revision.Cause, Objects: len(revision.Objects), Bundles: revision.Bundles,
		Good: slices.Contains(r.Good, revision.Index), LastGood: found && good == revision.Index,
		RolledBack: r.Rollback != nil && r.Rollback.From == revision.Index && r.Rollback.To != revision.Index,
	}
	for _, t := range p.Targets {
		if t.Released() && p.Variants[t.Variant].Revision == revision.Index {
			record.Clusters++
		}
	}
	for _, key := range facts.Of(s).RunsOf[p.ID] {
		if run := facts.Of(s).Runs[key]; run.Strategy != nil && run.PlacementUID == p.UID && run.Revision == revision.Index {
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

// Reports reports on the placements that use staged runs, or whose rollout is paused or not complete.
var Reports = query.NewQuery(query.Query[query.PlacementsRequest, query.Page[Report]]{
	Name:  "rollouts",
	Needs: func(req query.PlacementsRequest) []query.Permission { return query.OnPlacements(req.Namespace) },
	Answer: func(s *state.State, req query.PlacementsRequest, now time.Time) (query.Page[Report], error) {
		ids := slices.DeleteFunc(query.PlacementsIn(s, req.Namespace), func(id events.PlacementID) bool { return s.Placements[id] == nil })
		reports := query.NewPage(s, now, ids, req.After, query.PlacementsPerPage, func(id events.PlacementID) Report {
			return Describe(s, s.Placements[id], now)
		})
		reports.Items = slices.DeleteFunc(reports.Items, func(r Report) bool { return r.Run == "" && r.Phase == Complete && r.Paused == nil })
		return reports, nil
	},
})

// AllReports gets every page of Reports, and puts first those that need a user.
func AllReports(ctx context.Context, source query.Source, namespace string) (query.Page[Report], error) {
	order := []Phase{Stuck, Held, RollingBack, Paused, Progressing, RolledBack, AwaitingRun, Complete}
	rank := func(r Report) int {
		if len(r.Approvals) > 0 {
			return -1
		}
		return slices.Index(order, r.Phase)
	}
	return query.Collect(func(after string) (query.Page[Report], error) {
		return Reports.Ask(ctx, source, query.PlacementsRequest{Namespace: namespace, After: after})
	}, func(a, b Report) int { return rank(a) - rank(b) })
}
