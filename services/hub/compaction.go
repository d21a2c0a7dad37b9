package hub

import (
	"context"

	"github.com/pennant-fleet/pennant/services/hub/compact"
)

func (h *Hub) compactor() *compact.Compactor {
	return &compact.Compactor{Runner: h.Runner, Checkpoints: h.checkpoints}
}

// startGrowthControl compacts the log on schedule, and watches how fast the disk fills.
func (h *Hub) startGrowthControl(ctx context.Context) error {
	h.spawn(ctx, "compact the log", func(ctx context.Context) error { return h.compactor().Run(ctx, h.options.CompactBefore) })
	h.spawn(ctx, "watch the disk", h.monitor.WatchDisks)
	return nil
}
