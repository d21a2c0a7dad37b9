package rollout

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

func init() {
	for _, kind := range []string{placement.KindApprovalRequest, placement.ScopedKind(placement.KindApprovalRequest, "")} {
		display.RegisterStatus(kind+"."+placement.Group, approvalStatus)
	}
}

// approvalStatus shows the user's own condition until the approval is accepted.
// From then on the request stays approved, whatever is written.
func approvalStatus(s *state.State, o *state.Object, _ display.Detail) (status placement.ApprovalStatus) {
	written := meta.FindStatusCondition(state.Decode[placement.ApprovalRequest](o).Status.Conditions, placement.ConditionApproved)
	run := facts.Of(s).RunOfRequest(o)
	if run == nil || !run.Approval(o.Key).Given() {
		if written != nil {
			status.Conditions = []metav1.Condition{*written}
		}
		return status
	}
	approval := run.Approval(o.Key)
	message := "approved by " + approval.By
	if written == nil || written.Status != metav1.ConditionTrue {
		written = new(display.Condition(placement.ConditionApproved, metav1.ConditionTrue, "Approved", message, o.Generation, approval.Time))
	}
	status.Conditions = []metav1.Condition{
		*written, display.Condition("ApprovalAccepted", metav1.ConditionTrue, "ApprovalRequestApprovalAccepted", message, o.Generation, approval.Time),
	}
	return status
}
