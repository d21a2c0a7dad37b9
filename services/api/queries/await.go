package queries

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	sourcefacts "github.com/pennant-fleet/pennant/services/source/facts"
)

// ConcernedRequest asks which placements, of a namespace or of all, carry
// objects that have just been written or deleted.
type ConcernedRequest struct {
	Namespace string       `json:"namespace,omitempty"`
	Keys      []events.Key `json:"keys"`
}

// Concerned lists the placements that a wait for some objects must watch.
var Concerned = query.NewQuery(query.Query[ConcernedRequest, []events.PlacementID]{
	Name:  "concerned",
	Needs: func(req ConcernedRequest) []query.Permission { return query.OnPlacements(req.Namespace) },
	Answer: func(s *state.State, req ConcernedRequest, _ time.Time) ([]events.PlacementID, error) {
		return slices.DeleteFunc(Carriers(s, req.Keys), func(id events.PlacementID) bool {
			return req.Namespace != "" && id.Namespace() != req.Namespace
		}), nil
	},
})

// Carriers lists, sorted, the placements that are among some objects, or carry or
// are overridden by one. A deleted placement counts too.
func Carriers(s *state.State, keys []events.Key) []events.PlacementID {
	concerned, overrides := map[events.PlacementID]bool{}, map[events.Key]bool{}
	for _, key := range keys {
		if id, ok := key.Placement(); ok && id.Key() == key {
			concerned[id] = true
		}
		if state.IsOverride(key) {
			overrides[key] = true
		}
		// A Secret can give bundles their values.
		for _, key := range append(sourcefacts.Of(s).Naming(key), key) {
			for _, id := range s.MaySelect(key) {
				concerned[id] = concerned[id] || carries(s, s.Placements[id], key)
			}
		}
	}
	if len(overrides) > 0 {
		for id, p := range s.Placements {
			concerned[id] = concerned[id] || overridden(s, p, overrides)
		}
	}
	return slices.DeleteFunc(state.SortedKeys(concerned), func(id events.PlacementID) bool { return !concerned[id] })
}

// carries reports whether p selects an object, or did so in its last revisions.
func carries(s *state.State, p *state.Placement, key events.Key) bool {
	if s.Selects(p, s.Objects[key]) {
		return true
	}
	return slices.ContainsFunc(p.Revisions[max(0, len(p.Revisions)-2):], func(revision *state.Revision) bool {
		if key.IsBundle() {
			return slices.ContainsFunc(revision.Bundles, func(bundle events.BundleVersion) bool { return bundle.Key == key })
		}
		if _, found := revision.Find(key); found || !strings.HasSuffix(key.Kind(), "Envelope") {
			return found
		}
		return slices.ContainsFunc(revision.Objects, func(ref events.ManifestRef) bool { return ref.Envelope == key })
	})
}

// overridden reports whether one of the overrides applies to p, or did so to a
// variant that p still keeps.
func overridden(s *state.State, p *state.Placement, overrides map[events.Key]bool) bool {
	for _, variant := range p.Variants {
		if slices.ContainsFunc(variant.Overrides, func(ref events.OverrideRef) bool { return overrides[ref.Key] }) {
			return true
		}
	}
	return slices.ContainsFunc(s.OverridesOf(p), func(o *state.Override) bool { return overrides[o.Key] })
}

// SummariesRequest names placements of a namespace, or of any.
type SummariesRequest struct {
	Namespace  string               `json:"namespace,omitempty"`
	Placements []events.PlacementID `json:"placements"`
}

// Summaries describes the named placements, leaving out those that are gone.
var Summaries = query.NewQuery(query.Query[SummariesRequest, []status.Summary]{
	Name:  "summaries",
	Needs: func(req SummariesRequest) []query.Permission { return query.OnPlacements(req.Namespace) },
	Answer: func(s *state.State, req SummariesRequest, _ time.Time) (list []status.Summary, _ error) {
		if len(req.Placements) > query.PlacementsPerPage {
			return nil, fmt.Errorf("ask about at most %d placements at once", query.PlacementsPerPage)
		}
		for _, id := range req.Placements {
			if sum, exists := status.SummarizeID(s, id); exists && (req.Namespace == "" || id.Namespace() == req.Namespace) {
				list = append(list, sum)
			}
		}
		return list, nil
	},
})
