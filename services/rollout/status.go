package rollout

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// Conditions returns those of a placement that tell of a held removal, a pause or
// a rollback. Each is present only while it is True. Their types lack the prefix
// of the placement's kind.
func Conditions(s *state.State, p *state.Placement) (list []metav1.Condition) {
	r := facts.Of(s).For(p.ID)
	if removal := HeldRemoval(s, p); removal != nil {
		list = append(list, display.Condition("RemovalHeld", metav1.ConditionTrue, "MassRemoval", removal.Message,
			p.Generation, display.Later(r.Brake.Since, p.Selection.Time)))
	}
	if r.Paused != nil {
		list = append(list, display.Condition("RolloutPaused", metav1.ConditionTrue, "Paused", "paused by "+r.Paused.By, p.Generation, r.Paused.Time))
	}
	if back := r.Rollback; back != nil {
		reason := "Undone"
		if back.Automatic {
			reason = "RolloutFailed"
		} else if back.Renewed {
			reason = "UndoneChangeHeld"
		}
		list = append(list, display.Condition("RolledBack", metav1.ConditionTrue, reason, back.Describe(), p.Generation, back.Time))
	}
	return list
}
