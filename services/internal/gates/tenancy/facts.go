package tenancy

import (
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// facts are what the fold keeps about tenants.
type facts struct {
	// Tenants maps a namespace to the key of its Tenant.
	Tenants map[string]events.Key `json:",omitempty"`
}

var factsOf = state.Register("tenancy", 35, (*facts).fold)

func (f *facts) fold(s *state.Folding) {
	if change, written := s.ObjectWritten(); written && change.Key.GroupKind() == Kind {
		f.tenantWritten(s, change)
	}
}

func (f *facts) tenantWritten(s *state.Folding, change state.ObjectChange) {
	for _, namespace := range namespacesOf(change.Old) {
		// An earlier event of the commit may have given the namespace to another Tenant.
		if f.Tenants[namespace] == change.Key {
			delete(f.Tenants, namespace)
		}
	}
	for _, namespace := range namespacesOf(change.New) {
		state.Put(&f.Tenants, namespace, change.Key)
	}
	for _, id := range Affected(s.State, change) {
		s.CloseGate(s.Placements[id])
		s.Changed(s.Placements[id], state.RolloutChanged)
	}
}
