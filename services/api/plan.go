package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/plan"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
)

// planHandler serves plan.Path.
type planHandler struct {
	service  *Service
	deciders []decide.Decider
	// turn lets one plan run at a time, since each copies the state.
	turn chan struct{}
}

func newPlanHandler(service *Service, deciders []decide.Decider) http.Handler {
	return &planHandler{service: service, deciders: deciders, turn: make(chan struct{}, 1)}
}

func (h *planHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	result, err := h.serve(w, r)
	if err != nil {
		query.WriteError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(result) // only a client that has gone makes it fail
}

func (h *planHandler) serve(w http.ResponseWriter, r *http.Request) (*plan.Plan, error) {
	if r.Method != http.MethodPost {
		return nil, apierrors.NewMethodNotSupported(schema.GroupResource{Resource: "plan"}, r.Method)
	}
	var req plan.Request
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, bus.MaxPayload)).Decode(&req); err != nil {
		return nil, fmt.Errorf("read the request, which may have up to %d MiB: %w", bus.MaxPayload>>20, err)
	}
	var data events.Data = &req.Apply
	if req.Delete {
		data = &events.Delete{Objects: req.Objects, Namespace: req.Namespace}
	}
	who, _ := request.UserFrom(r.Context())
	staged, answer := h.service.Stage(r.Context(), who, data)
	result := &plan.Plan{Answer: *answer}
	if len(answer.Errors) > 0 || len(staged) == 0 {
		return result, nil
	}
	return result, h.run(r.Context(), result, staged)
}

func (h *planHandler) run(ctx context.Context, result *plan.Plan, staged []*events.Event) (err error) {
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	var before *state.State
	if h.service.config.Runner.Read(func(s *state.State) { before, err = s.Clone() }); err != nil {
		return apierrors.NewInternalError(err)
	}
	planner := plan.Planner{Deciders: h.deciders, Access: func(id events.PlacementID) plan.Access { return h.access(ctx, id) }}
	if err := planner.Run(result, before, staged, time.Now().UTC()); err != nil {
		return apierrors.NewInternalError(err)
	}
	return nil
}

// access keeps a plan from showing what its author could not read otherwise: a
// new label on a cluster can move anyone's placement.
func (h *planHandler) access(ctx context.Context, id events.PlacementID) plan.Access {
	outline := query.OnPlacement("get", id)
	contents := query.Permission{Verb: "get", Group: outline.Group, Resource: "clusterresourcesnapshots", Namespace: id.Namespace()}
	if id.Namespace() != "" {
		contents.Resource = "resourcesnapshots"
	}
	switch authorizer := h.service.config.Authorizer; {
	case query.Authorize(ctx, authorizer, outline) != nil:
		return plan.NoAccess
	case query.Authorize(ctx, authorizer, contents) != nil:
		return plan.SeeOutline
	}
	return plan.SeeContents
}
