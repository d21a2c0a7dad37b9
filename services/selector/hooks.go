package selector

import (
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
)

// withHelmHooks completes the hooks of the Helm releases in a selection. A release's cluster-scoped
// hooks go with those in its namespace, and a hook yields to another object of its name.
func withHelmHooks(s *state.State, p *state.Placement, objects []events.ManifestRef) []events.ManifestRef {
	var hooks []events.ManifestRef
	objects = slices.DeleteFunc(objects, func(ref events.ManifestRef) bool {
		if hook.IsEnvelope(ref.Envelope) {
			hooks = append(hooks, ref)
			return true
		}
		return false
	})
	if len(hooks) == 0 {
		return objects
	}
	for _, ref := range hooks {
		// An envelope in any other namespace could have been given the name by someone else.
		own := p.ID.Namespace() == "" && strings.HasPrefix(ref.Envelope.Name(), hook.EnvelopeName(ref.Envelope.Namespace(), ""))
		if twin := s.Objects[events.NewKey(placement.Group, placement.KindClusterResourceEnvelope, "", ref.Envelope.Name())]; own && twin != nil {
			hooks = append(hooks, twin.Placed...)
		}
	}
	taken := make(map[events.Key]bool, len(objects))
	for _, ref := range objects {
		taken[ref.Key] = true
	}
	for _, ref := range hooks {
		if !taken[ref.Key] {
			taken[ref.Key], objects = true, append(objects, ref)
		}
	}
	return objects
}
