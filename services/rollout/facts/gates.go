package facts

import (
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// windowWritten voids the decisions that were made without knowing of a window.
// Deleting one can close a cluster too, if another still selects it.
func (v *Rollouts) windowWritten(s *state.Folding) {
	if s.Features.Level() > 1 {
		v.WindowsChanged = s.Event.Seq
	}
	for _, p := range s.Placements {
		s.CloseGate(p)
	}
}

func (v *Rollouts) deletionReleased(s *state.Folding, d *events.DeletionReleased) {
	p := s.Placements[d.Placement]
	if v.WindowsChanged > s.Event.Basis.Seq || s.ClusterWrittenSinceBasis(d.Clusters) || p != nil && s.GateClosedSinceBasis(p) {
		s.Drop()
		return
	}
	for _, name := range d.Clusters {
		s.SendWithdrawal(d.Placement, name)
	}
}

// applyStrategyChanged takes the update of a placement.
func applyStrategyChanged(change state.ObjectChange) bool {
	of := func(o *state.Object) *placement.ApplyStrategy {
		return state.Decode[placement.ClusterResourcePlacement](o).Spec.Strategy.ApplyStrategy
	}
	return !equality.Semantic.DeepEqual(of(change.Old), of(change.New))
}
