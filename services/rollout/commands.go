package rollout

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

const (
	maxReason = 1000
	// A hotfix passes freezes for DefaultHotfix unless the user says otherwise, and for MaxHotfix at most.
	DefaultHotfix = 24 * time.Hour
	MaxHotfix     = 7 * 24 * time.Hour
)

var errSettling = errors.New("the hub is still working out the latest change to the placement; try again")

func checkReason(reason string, required bool) error {
	if required && strings.TrimSpace(reason) == "" {
		return errors.New("give a reason, for the log")
	}
	if len(reason) > maxReason {
		return fmt.Errorf("the reason has %d bytes; the limit is %d", len(reason), maxReason)
	}
	return nil
}

// control makes a command's Decide from a function of the placement that returns at most one event.
func control[Req interface{ ref() Ref }](
	decide func(s *state.State, p *state.Placement, req Req, now time.Time) (events.Data, error),
) func(*state.State, Req, time.Time) ([]events.Data, error) {
	return func(s *state.State, req Req, now time.Time) ([]events.Data, error) {
		p, err := query.FindPlacement(s, req.ref().Placement)
		if err != nil {
			return nil, err
		}
		if shown := req.ref().Edition; shown != 0 && shown != facts.Of(s).For(p.ID).Edition {
			return nil, fmt.Errorf("nothing was done: the objects or overrides of %s have been edited since you looked", p.ID)
		}
		data, err := decide(s, p, req, now)
		if data == nil || err != nil {
			return nil, err
		}
		return []events.Data{data}, nil
	}
}

func (req Ref) ref() Ref { return req }

// PauseRequest stops a placement's rollouts.
type PauseRequest struct {
	Ref
	Reason string `json:"reason,omitempty"`
}

// Pause stops releases and withdrawals. Clusters under way finish.
var Pause = query.NewCommand(query.Command[PauseRequest]{
	Name: "rollout-pause", Needs: PauseRequest.writes,
	Decide: control(func(s *state.State, p *state.Placement, req PauseRequest, _ time.Time) (events.Data, error) {
		if facts.Of(s).For(p.ID).Paused != nil {
			return nil, nil
		}
		return &events.RolloutPaused{PlacementRef: p.Ref(), Reason: req.Reason}, checkReason(req.Reason, false)
	}),
})

// ResumeRequest ends a pause and, with Retry, a rollback.
type ResumeRequest struct {
	Ref
	Retry bool `json:"retry,omitempty"`
}

// Resume lets a rollout go on.
var Resume = query.NewCommand(query.Command[ResumeRequest]{
	Name: "rollout-resume", Needs: ResumeRequest.writes,
	Decide: control(func(s *state.State, p *state.Placement, req ResumeRequest, _ time.Time) (events.Data, error) {
		r := facts.Of(s).For(p.ID)
		switch run := facts.Of(s).Runs[r.Active]; {
		case req.Retry && r.Rollback == nil && r.Undone == nil:
			return nil, errors.New("there is no rollback to end, so nothing to retry")
		case req.Retry && p.External() && p.Spec.Strategy.AutoRun == nil:
			return nil, errors.New("the placement has no autoRun; to try again, create a new run")
		case req.Retry || r.Paused != nil:
			return &events.RolloutResumed{PlacementRef: p.Ref(), Retry: req.Retry}, nil
		case r.Rollback != nil:
			return nil, fmt.Errorf("the rollout is not paused: %s; change the placement's objects, or give --retry", r.Rollback.Describe())
		case run != nil && facts.RunSpec(s, run).State != placement.StateRun:
			return nil, fmt.Errorf("the rollout is not paused, but run %s is stopped; set its spec.state to Run", run.Key.Name())
		}
		return nil, nil
	}),
})

// ConfirmRequest confirms the removal that a status showed.
type ConfirmRequest struct {
	Ref
	Clusters []string `json:"clusters,omitempty"`
	Empty    bool     `json:"empty,omitempty"`
	Objects  int      `json:"objects,omitempty"`
}

// Extent says how much a removal takes, as in "of 6 objects from 2 clusters".
func (r *Removal) Extent() string {
	var parts []string
	if r.Empty {
		parts = append(parts, "of every object")
	} else if r.Objects > 0 {
		parts = append(parts, "of "+prose.Count(r.Objects, "object"))
	}
	if len(r.Clusters) > 0 {
		parts = append(parts, "from "+prose.Count(len(r.Clusters), "cluster"))
	}
	return strings.Join(parts, " ")
}

// ConfirmRemoval releases the brake on mass removal, unless it now holds more than was shown.
var ConfirmRemoval = query.NewCommand(query.Command[ConfirmRequest]{
	Name: "rollout-confirm", Needs: ConfirmRequest.writes,
	Decide: control(func(s *state.State, p *state.Placement, req ConfirmRequest, _ time.Time) (events.Data, error) {
		if p.Pending() {
			return nil, errSettling
		}
		held := HeldRemoval(s, p)
		if held == nil {
			return nil, nil
		}
		if held.Empty != req.Empty || held.Objects != req.Objects || !slices.Equal(held.Clusters, req.Clusters) {
			return nil, errors.New("what is held has changed; look again: " + held.Message)
		}
		confirmed := &events.RemovalConfirmed{PlacementRef: p.Ref(), Clusters: held.Clusters, Empty: held.Empty || held.Objects > 0}
		if s.Features.Level() > 1 {
			confirmed.Objects = held.Objects
		}
		return confirmed, nil
	}),
})

// HotfixRequest lets a placement's present content pass windows and freezes.
type HotfixRequest struct {
	Ref
	Reason string        `json:"reason"`
	For    time.Duration `json:"for"`
}

// AllowHotfix needs a permission on windows too, since whoever owns a placement
// may not be who declared the freeze.
var AllowHotfix = query.NewCommand(query.Command[HotfixRequest]{
	Name: "rollout-hotfix",
	Needs: func(req HotfixRequest) []query.Permission {
		return append(req.writes(), query.Permission{Verb: "create", Group: pennant.Group, Resource: "maintenancewindows", Subresource: "hotfix"})
	},
	Decide: func(s *state.State, req HotfixRequest, now time.Time) ([]events.Data, error) {
		// A request that names an edition is about that content, and never about a deletion.
		if deferred := deferredClusters(s, req.Placement); len(deferred) > 0 && s.Placements[req.Placement] == nil && req.Edition == 0 {
			return []events.Data{&events.DeletionReleased{Placement: req.Placement, Clusters: deferred, Reason: req.Reason}}, checkReason(req.Reason, true)
		}
		return control(allowHotfix)(s, req, now)
	},
})

func allowHotfix(s *state.State, p *state.Placement, req HotfixRequest, now time.Time) (events.Data, error) {
	if req.For <= 0 || req.For > MaxHotfix {
		return nil, fmt.Errorf("a hotfix lasts more than 0s and at most 168h, not %s", req.For)
	}
	if p.Pending() {
		return nil, errSettling
	}
	allowed := &events.HotfixAllowed{PlacementRef: p.Ref(), Edition: facts.Of(s).For(p.ID).Edition, Until: now.Add(req.For), Reason: req.Reason}
	return allowed, checkReason(req.Reason, true)
}

// onApprovals is what kubectl needs to approve a request, or any with no name.
func onApprovals(id events.PlacementID, name string) []query.Permission {
	resource := strings.ToLower(placement.ScopedKind(placement.KindApprovalRequest, id.Namespace())) + "s"
	return []query.Permission{{Verb: "update", Group: placement.Group, Resource: resource, Subresource: "status", Namespace: id.Namespace(), Name: name}}
}

// ApproveRequest names a request that a status showed, so that an approval
// never passes to a run that came later.
type ApproveRequest struct {
	Ref
	Request events.Key `json:"request"`
	// Revision, if set, is the one that the run must carry. A run can be made again under its name.
	Revision *int `json:"revision,omitempty"`
}

// ApproveStage approves a pending request.
var ApproveStage = query.NewCommand(query.Command[ApproveRequest]{
	Name: "rollout-approve", Admit: admitApprover,
	Needs: func(req ApproveRequest) []query.Permission { return onApprovals(req.Placement, req.Request.Name()) },
	Decide: control(func(s *state.State, p *state.Placement, req ApproveRequest, _ time.Time) (events.Data, error) {
		if !slices.ContainsFunc(PendingApprovals(s, p), func(a PendingApproval) bool { return a.Request == req.Request }) {
			return nil, fmt.Errorf("the request %s does not wait for approval", req.Request.Name())
		}
		run := facts.Of(s).RunOfRequest(s.Objects[req.Request])
		if req.Revision != nil && *req.Revision != run.Revision {
			return nil, fmt.Errorf("nothing was approved: run %s carries revision %d, not %d", run.Key.Name(), run.Revision, *req.Revision)
		}
		return &events.StageApproved{RunRef: run.Ref(), Request: req.Request}, nil
	}),
})

// WaiveRequest names the stage at which a run stands.
type WaiveRequest struct {
	Ref
	Run    string `json:"run"`
	Stage  string `json:"stage"`
	Reason string `json:"reason"`
}

// WaiveStage completes a stage by hand. It passes approvals, so it needs the right to give any.
var WaiveStage = query.NewCommand(query.Command[WaiveRequest]{
	Name: "rollout-waive", Admit: admitApprover,
	Needs: func(req WaiveRequest) []query.Permission {
		return append(req.writes(), onApprovals(req.Placement, "")...)
	},
	Decide: control(func(s *state.State, p *state.Placement, req WaiveRequest, _ time.Time) (events.Data, error) {
		run := facts.Of(s).Runs[facts.Of(s).For(p.ID).Active]
		if run == nil || run.Key.Name() != req.Run {
			return nil, errors.New("no such run is under way")
		}
		at := run.Progress.Current()
		if at >= len(run.Strategy.Stages) {
			return nil, fmt.Errorf("run %s has completed its stages", req.Run)
		}
		if name := run.Strategy.Stages[at].Name; name != req.Stage {
			return nil, fmt.Errorf("run %s is at stage %s, not %q", req.Run, name, req.Stage)
		}
		return &events.StageWaived{RunRef: run.Ref(), Stage: at, Name: req.Stage, Reason: req.Reason}, checkReason(req.Reason, true)
	}),
})
