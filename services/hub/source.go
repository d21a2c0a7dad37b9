package hub

import (
	"context"

	"github.com/pennant-fleet/pennant/services/api/access"
	"github.com/pennant-fleet/pennant/services/api/bundles"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/source"
)

// startSource runs the source service. The api service needs it too, to fetch and render for plans.
func (h *Hub) startSource(ctx context.Context) error {
	if !h.options.runs(source.Name) && !h.options.runs(runner.API) {
		return nil
	}
	h.policy = access.New(h.Runner)
	h.source = source.New(h.Runner, h.vault, bundles.Hub(h.policy.Authorizer(), h.Runner.Read), h.options.AllowedSources)
	if h.options.runs(source.Name) {
		h.spawn(ctx, source.Name, h.source.Run)
	}
	return nil
}
