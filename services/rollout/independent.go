package rollout

import (
	"encoding/json"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// admitApprover refuses an approval or a skipped stage from an author of the run's change.
func admitApprover(s *state.State, e *events.Event) error {
	var run *facts.Run
	switch d := e.Data.(type) {
	case *events.StageApproved:
		run = facts.Of(s).Runs[d.Run]
	case *events.StageWaived:
		run = facts.Of(s).Runs[d.Run]
	case *events.ObjectApplied:
		run = runApprovedBy(s, d)
	}
	if run == nil || !run.Bars(e.Author) {
		return nil
	}
	return apierrors.NewForbidden(schema.GroupResource{Group: placement.Group, Resource: strings.ToLower(run.Key.Kind()) + "s"}, run.Key.Name(),
		fmt.Errorf("its strategy asks for an independent approval, and %q is among the change's authors: %s", e.Author, some(run.Authors)))
}

// runApprovedBy returns the run of a pending request that a write approves, or nil.
func runApprovedBy(s *state.State, d *events.ObjectApplied) *facts.Run {
	if !facts.IsStaged(d.Key, placement.KindApprovalRequest) || s.Objects[d.Key] == nil {
		return nil
	}
	var request placement.ApprovalRequest
	_ = json.Unmarshal(d.Object, &request) // The API has validated it.
	run := facts.Of(s).RunOfRequest(s.Objects[d.Key])
	if run == nil || run.Approval(d.Key).Given() || !meta.IsStatusConditionTrue(request.Status.Conditions, placement.ConditionApproved) {
		return nil
	}
	return run
}
