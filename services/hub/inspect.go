package hub

import (
	"context"

	"github.com/pennant-fleet/pennant/services/api/inspect"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

// startInspection returns the routes on which users read members.
func (h *Hub) startInspection(ctx context.Context) []rpc.Route {
	service := inspect.New(h.Runner, h.Bus.Fleet, h.policy)
	h.spawn(ctx, "record reads of members", service.Run)
	return service.Routes()
}
