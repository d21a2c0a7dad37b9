package status

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

func init() { register(placement.KindEviction+"."+placement.Group, evictionStatus) }

func evictionStatus(s *state.State, o *state.Object, _ Detail) (status placement.EvictionStatus) {
	verdict, judged := s.Evictions.Verdicts[o.Key.Name()]
	add := func(kind string, value metav1.ConditionStatus, reason, message string) {
		status.Conditions = append(status.Conditions, condition(kind, value, placement.KindEviction+reason, message, o.Generation, verdict.Time))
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
