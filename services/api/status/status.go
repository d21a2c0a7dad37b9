// Package status renders the status of objects from the state, on demand. Its
// times come from events, so every replica renders the same.
package status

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

var renderers = map[string]func(*state.State, *state.Object, Detail) ([]byte, error){}

// register sets how a Kind.group's status is rendered. Each file registers its own.
func register[T any](groupKind string, render func(*state.State, *state.Object, Detail) T) {
	renderers[groupKind] = func(s *state.State, o *state.Object, detail Detail) ([]byte, error) {
		return json.Marshal(render(s, o, detail))
	}
}

// Rendered reports whether the hub renders the status of a Kind.group.
func Rendered(groupKind string) bool { return renderers[groupKind] != nil }

// Of returns the status of an object that s holds, or nil if its kind has none.
func Of(s *state.State, o *state.Object, detail Detail) (json.RawMessage, error) {
	render := renderers[o.Key.GroupKind()]
	if render == nil {
		return nil, nil
	}
	return render(s, o, detail)
}

func condition(kind string, status metav1.ConditionStatus, reason, message string, generation int64, at time.Time) metav1.Condition {
	return metav1.Condition{
		Type: kind, Status: status, Reason: reason, Message: message,
		ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(at),
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
