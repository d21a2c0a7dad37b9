// Package display is where services register how the API shows their facts: as
// the status of a stored object, or as a read-only object that is not stored.
// Both are rendered on demand, with times from events, so every replica renders
// the same.
package display

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Detail says how much of a status to render.
type Detail bool

const (
	// Full is the status that an object is served with.
	Full Detail = true
	// Brief may leave out whatever no printer column shows.
	Brief Detail = false
)

// MaxListedClusters bounds a list of clusters in a status, however large the fleet.
const MaxListedClusters = 100

var renderers = map[string]func(*state.State, *state.Object, Detail) ([]byte, error){}

// RegisterStatus sets how a Kind.group's status is rendered. Call it from init.
func RegisterStatus[T any](groupKind string, render func(*state.State, *state.Object, Detail) T) {
	renderers[groupKind] = func(s *state.State, o *state.Object, detail Detail) ([]byte, error) {
		return json.Marshal(render(s, o, detail))
	}
}

// HasStatus reports whether the hub renders the status of a Kind.group.
func HasStatus(groupKind string) bool { return renderers[groupKind] != nil }

// Status returns the status of an object that s holds, or nil if its kind has none.
func Status(s *state.State, o *state.Object, detail Detail) (json.RawMessage, error) {
	render := renderers[o.Key.GroupKind()]
	if render == nil {
		return nil, nil
	}
	return render(s, o, detail)
}

// Condition returns a condition that has held since a time.
func Condition(kind string, status metav1.ConditionStatus, reason, message string, generation int64, at time.Time) metav1.Condition {
	return metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: message,
		ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(at),
	}
}

// SetAside returns the condition of an object about which a service cannot decide, if it is one.
func SetAside(s *state.State, o *state.Object) []metav1.Condition {
	trouble, found := s.SetAside.About(o.Key)
	if !found {
		return nil
	}
	return []metav1.Condition{Condition("SetAside", metav1.ConditionTrue, "DecisionFailed", trouble.String(), o.Generation, trouble.Since)}
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
