package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/plan"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

// Diff is what changed between two moments.
type Diff struct {
	From uint64 `json:"from"`
	To   uint64 `json:"to"`
	// Objects are those of the hub, and Placements what clusters were given.
	Objects    []events.Result  `json:"objects,omitempty"`
	Placements []plan.Placement `json:"placements,omitempty"`
}

// Diff compares the fleet at the options' From and To, which may be the present.
func (p *Past) Diff(ctx context.Context, options events.ReplayOptions) (*Diff, error) {
	if options.From.IsZero() {
		return nil, errors.New("a diff needs a moment to start from")
	}
	before, err := p.At(ctx, options.From.String())
	if err != nil {
		return nil, err
	}
	after, err := p.At(ctx, options.To.String())
	if err != nil {
		return nil, err
	}
	if before.Cursor.Seq > after.Cursor.Seq {
		return nil, fmt.Errorf("from is event %d, which is after to, event %d", before.Cursor.Seq, after.Cursor.Seq)
	}
	id, namespace := options.Placement, options.Namespace
	if id != "" && before.Placements[id] == nil {
		if _, err := query.FindPlacement(after, id); err != nil {
			return nil, err
		}
	}
	return &Diff{
		From: before.Cursor.Seq, To: after.Cursor.Seq,
		Objects: plan.ObjectsBetween(before, after, func(key events.Key) bool {
			return (namespace == "" || key.Namespace() == namespace) && (id == "" || key == id.Key() || selects(before, id, key) || selects(after, id, key))
		}),
		Placements: plan.Between(before, after, func(other events.PlacementID) bool {
			return (namespace == "" || other.Namespace() == namespace) && (id == "" || other == id)
		}),
	}, nil
}

func selects(s *state.State, id events.PlacementID, key events.Key) bool {
	return s.Placements[id] != nil && s.Selects(s.Placements[id], s.Objects[key])
}

// AskDiff asks a hub for a Diff. It takes the parameters from, to, namespace and
// placement of events.LogPath, and the same permission.
var AskDiff = rpc.Endpoint[events.ReplayOptions, *Diff]{Path: "/pennant/diff", Params: replayParams, Needs: toRead}

// Route serves [AskDiff].
func (p *Past) Route() rpc.Route {
	return AskDiff.Answer(func(ctx context.Context, options events.ReplayOptions) (*Diff, error) {
		if options.Follow || options.Tail != 0 || len(options.Types) > 0 || cmp.Or(options.Cluster, options.Author) != "" {
			return nil, errors.New("a diff takes only from, to, namespace and placement")
		}
		return p.Diff(ctx, options)
	})
}
