package api

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/plan"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

// planHandler serves plan.Make.
type planHandler struct {
	service  *Service
	deciders []decide.Decider
	// turn lets one plan run at a time, since each copies the state.
	turn chan struct{}
}

func planRoute(service *Service, deciders []decide.Decider) rpc.Route {
	h := &planHandler{service: service, deciders: deciders, turn: make(chan struct{}, 1)}
	return plan.Make.Answer(h.serve)
}

func (h *planHandler) serve(ctx context.Context, req plan.Request) (*plan.Plan, error) {
	var data events.Data = &req.Apply
	if req.Delete {
		data = &events.Delete{Objects: req.Objects, Namespace: req.Namespace}
	}
	who, _ := request.UserFrom(ctx)
	staged, answer := h.service.Stage(ctx, who, data)
	result := &plan.Plan{Answer: *answer}
	if len(answer.Errors) > 0 || len(staged) == 0 {
		return result, nil
	}
	return result, h.run(ctx, result, staged)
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
	case rpc.Authorize(ctx, authorizer, outline) != nil:
		return plan.NoAccess
	case rpc.Authorize(ctx, authorizer, contents) != nil:
		return plan.SeeOutline
	}
	return plan.SeeContents
}
