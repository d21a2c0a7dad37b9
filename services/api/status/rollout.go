package status

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout"
)

// WantedRevision returns the revision that the user wants on the clusters: the
// newest, unless they asked for an older one. It is nil before the first.
func WantedRevision(s *state.State, p *state.Placement) *state.Revision {
	return rollout.WantedRevision(s, p)
}

// Obstacle says what keeps the rollout from releasing to more clusters.
func Obstacle(s *state.State, p *state.Placement) string {
	return cmp.Or(rollout.Obstacle(s, p, s.Time).String(), "waiting for its turn in the rollout")
}

// rolloutConditions are present only while they are True, by their bare names.
// They cover what no scheduled cluster's standing need show.
func rolloutConditions(s *state.State, p *state.Placement) (list []metav1.Condition) {
	r := s.Rollouts.Of(p.ID)
	if removal := rollout.HeldRemoval(s, p); removal != nil {
		list = append(list, condition("RemovalHeld", metav1.ConditionTrue, "MassRemoval", removal.Message,
			p.Generation, later(r.Brake.Since, p.Selection.Time)))
	}
	if r.Paused != nil {
		list = append(list, condition("RolloutPaused", metav1.ConditionTrue, "Paused", "paused by "+r.Paused.By, p.Generation, r.Paused.Time))
	}
	if back := r.Rollback; back != nil {
		reason := "Undone"
		if back.Automatic {
			reason = "RolloutFailed"
		}
		list = append(list, condition("RolledBack", metav1.ConditionTrue, reason, back.Describe(), p.Generation, back.Time))
	}
	return list
}
