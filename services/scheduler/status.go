package scheduler

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/scheduler/facts"
)

func init() { display.RegisterStatus(placement.KindEviction+"."+placement.Group, evictionStatus) }

func evictionStatus(s *state.State, o *state.Object, _ display.Detail) (status placement.EvictionStatus) {
	verdict, judged := facts.Of(s).Evictions.Verdicts[o.Key.Name()]
	add := func(kind string, value metav1.ConditionStatus, reason, message string) {
		status.Conditions = append(status.Conditions, display.Condition(kind, value, placement.KindEviction+reason, message, o.Generation, verdict.Time))
	}
	if !judged {
		return status
	}
	if !verdict.Valid {
		add(placement.EvictionValid, metav1.ConditionFalse, "Invalid", verdict.Message)
		return status
	}
	add(placement.EvictionValid, metav1.ConditionTrue, "Valid", "the eviction is valid")
	if verdict.Executed {
		add(placement.EvictionExecuted, metav1.ConditionTrue, "Executed", verdict.Message)
	} else {
		add(placement.EvictionExecuted, metav1.ConditionFalse, "NotExecuted", verdict.Message)
	}
	return status
}

// Condition returns the Scheduled condition of a placement that has picked some clusters.
func Condition(s *state.State, p *state.Placement, picked int) metav1.Condition {
	c := display.Condition(placement.StepScheduled, metav1.ConditionTrue, "SchedulingPolicyFulfilled",
		fmt.Sprintf("placed on %d of %d wanted clusters", picked, p.Schedule.Wanted), p.Generation, p.Schedule.Time)
	switch {
	case p.Invalid != "" && !p.Selection.Pending():
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, "InvalidResourceSelectors", p.Invalid
		c.LastTransitionTime = metav1.NewTime(p.Selection.Time)
	case p.SchedulePending():
		c.Status, c.Reason, c.Message = metav1.ConditionUnknown, "SchedulePending", "the scheduler has yet to answer"
		c.LastTransitionTime = metav1.NewTime(p.Written)
	case picked < p.Schedule.Wanted:
		c.Status, c.Reason = metav1.ConditionFalse, "SchedulingPolicyUnfulfilled"
		c.Message += Rejections(s, p)
	case picked == 0:
		c.Message = "no cluster is selected" + Rejections(s, p)
	}
	return c
}

// Rejections counts the clusters that the scheduler passed over by their reasons, each after a semicolon.
// It ends with a tenant's bounds, beyond which none are counted.
func Rejections(s *state.State, p *state.Placement) string {
	var text strings.Builder
	for _, rejected := range p.Schedule.Rejected {
		fmt.Fprintf(&text, "; %d rejected: %s", rejected.Count, Advised(rejected.Reason))
	}
	if bounds := tenancy.BoundsOf(s, p); bounds != nil {
		text.WriteString("; " + bounds.String())
	}
	return text.String()
}

// Advised adds to a reason what the user can do about it, where that is not plain. The advice is not in the log.
func Advised(reason string) string {
	api, unserved := strings.CutPrefix(reason, notServed)
	if !unserved {
		return reason
	}
	// The group of a custom kind must have a dot.
	if group, _, _ := strings.Cut(api, "/"); !strings.Contains(group, ".") {
		return reason + " (write the object at a version that the cluster serves)"
	}
	return reason + " (select the kind's CRD too, or use a version that the cluster serves)"
}
