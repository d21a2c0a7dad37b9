package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/plan"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// DiffPath is where a hub serves a Diff. It takes the parameters from, to,
// namespace and placement of events.LogPath, and the same permission.
const DiffPath = "/pennant/diff"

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

// DiffHandler serves DiffPath to authenticated users.
type DiffHandler struct {
	Past       *Past
	Authorizer authorizer.Authorizer
}

// ServeHTTP implements http.Handler.
func (h *DiffHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	options, err := admit(r, h.Authorizer)
	if err == nil && (options.Follow || options.Tail != 0 || len(options.Types) > 0 || cmp.Or(options.Cluster, options.Author) != "") {
		err = errors.New("a diff takes only from, to, namespace and placement")
	}
	var diff *Diff
	if err == nil {
		diff, err = h.Past.Diff(r.Context(), options)
	}
	if err != nil {
		query.WriteError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(diff) // only a client that has gone makes it fail
}
