package rollout

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// graph is the dependencies as they would be after a commit.
type graph struct {
	s *state.State
	// written holds those of each placement that the commit writes or deletes.
	written map[events.PlacementID][]events.PlacementID
}

// Admit refuses a commit after which a placement would wait for itself, or that the
// feature level does not allow. One commit can turn a dependency round.
func Admit(s *state.State, commit []*events.Event) error {
	g := graph{s: s, written: map[events.PlacementID][]events.PlacementID{}}
	for _, e := range commit {
		if err := cmp.Or(admitLevel(s, e.Data), admitApprover(s, e), g.add(e.Data)); err != nil {
			return err
		}
	}
	for _, id := range state.SortedKeys(g.written) {
		if cycle := g.path(id, id, map[events.PlacementID]bool{}); cycle != nil {
			fault := field.Forbidden(field.NewPath("spec", "strategy", "dependsOn"), "it would form a cycle: "+strings.Join(cycle, " -> "))
			return apierrors.NewInvalid(schema.GroupKind{Group: placement.Group, Kind: id.Key().Kind()}, id.Name(), field.ErrorList{fault})
		}
	}
	return nil
}

func (g graph) add(data events.Data) error {
	switch d := data.(type) {
	case *events.ObjectDeleted:
		if id, ok := d.Key.Placement(); ok {
			g.written[id] = nil
		}
	case *events.ObjectApplied:
		if id, ok := d.Key.Placement(); ok {
			// The two kinds share their spec.
			var p placement.ClusterResourcePlacement
			if err := json.Unmarshal(d.Object, &p); err != nil {
				return err
			}
			g.written[id] = facts.Dependencies(id, &p.Spec)
		}
	}
	return nil
}

// path returns a chain of dependencies between two placements, or nil.
func (g graph) path(from, to events.PlacementID, seen map[events.PlacementID]bool) []string {
	dependencies, written := g.written[from]
	if p := g.s.Placements[from]; p != nil && !written {
		dependencies = facts.Dependencies(from, p.Spec)
	}
	for _, next := range dependencies {
		if next == to {
			return []string{string(from), string(to)}
		}
		if !seen[next] {
			seen[next] = true
			if rest := g.path(next, to, seen); rest != nil {
				return slices.Insert(rest, 0, string(from))
			}
		}
	}
	return nil
}
