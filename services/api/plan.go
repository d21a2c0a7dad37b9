package api

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/plan"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/sim"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/members"
	sourcefacts "github.com/pennant-fleet/pennant/services/source/facts"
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
	staged, values, answer := h.service.dryRun(ctx, who, data)
	result := &plan.Plan{Answer: *answer}
	if len(answer.Errors) > 0 {
		return result, nil
	}
	planner := plan.Planner{
		Deciders: h.deciders, Concerned: h.behind(answer.Results),
		Access: func(id events.PlacementID) plan.Access { return h.access(ctx, id) },
	}
	if len(staged)+len(planner.Concerned) == 0 {
		return result, nil
	}
	if !req.HubOnly {
		planner.Try = func(cluster string, trial wire.Trial) (wire.Tried, error) {
			return members.Try(ctx, h.service.config.Bus, h.service.config.Runner, cluster, trial)
		}
	}
	return result, h.run(ctx, planner, result, staged, values)
}

// behind lists the placements that carry some of a request's objects, and whose
// clusters do not all have what the hub has.
func (h *planHandler) behind(results []events.Result) (ids []events.PlacementID) {
	keys := make([]events.Key, len(results))
	for i, result := range results {
		keys[i] = result.Key
	}
	h.service.config.Runner.Read(func(s *state.State) {
		ids = slices.DeleteFunc(queries.Carriers(s, keys), func(id events.PlacementID) bool {
			p := s.Placements[id]
			return p == nil || !p.Behind() && !p.Pending() && !p.SettingsPending()
		})
	})
	return ids
}

func (h *planHandler) run(ctx context.Context, planner plan.Planner, result *plan.Plan, staged []*events.Event, values vault.Values) error {
	select {
	case h.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	release := sync.OnceFunc(func() { <-h.turn })
	defer release()
	if try := planner.Try; try != nil {
		// A slow member must not keep other users' plans waiting.
		planner.Try = func(cluster string, trial wire.Trial) (wire.Tried, error) {
			release()
			return try(cluster, trial)
		}
	}
	before := h.service.config.Runner.Copy()
	if settle := h.service.config.Settle; settle != nil {
		planner.Settle = func(hub *sim.Sim) error {
			err := settle(ctx, hub, values)
			refuseFailedBundles(result, hub.State)
			return err
		}
	}
	if err := planner.Run(result, before, staged, time.Now().UTC()); err != nil {
		return apierrors.NewInternalError(err)
	}
	return nil
}

// refuseFailedBundles fails a plan that writes a bundle which could not be fetched or rendered.
func refuseFailedBundles(result *plan.Plan, s *state.State) {
	for i, written := range result.Results {
		if b := sourcefacts.Of(s).Bundles[written.Key]; b != nil && b.Failure != "" && written.Action != events.Unchanged {
			result.Errors = append(result.Errors, events.Refusal{Index: &i, Key: written.Key, Code: http.StatusUnprocessableEntity, Message: b.Problem()})
		}
	}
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
