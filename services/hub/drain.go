package hub

import (
	"context"
	"log/slog"
	"time"
)

// DefaultShutdownGrace leaves room for a delay within the 30 s that Kubernetes gives a pod to stop.
const DefaultShutdownGrace = 15 * time.Second

// drainWhenAsked stops the hub once the caller's context ends. The API goes
// first, while the log and the bus can still finish its requests.
func (h *Hub) drainWhenAsked(caller, running context.Context) {
	defer h.stop()
	select {
	case <-caller.Done():
	case <-running.Done():
		return
	}
	if h.api == nil || h.options.ShutdownGrace == 0 {
		return
	}
	h.api.Leave()
	select {
	case <-time.After(h.options.ShutdownDelay):
	case <-running.Done():
		return
	}
	ctx, cancel := context.WithTimeout(running, h.options.ShutdownGrace)
	defer cancel()
	if h.api.Drain(ctx) != nil && running.Err() == nil {
		slog.Warn("stopping with requests still under way", "waited", h.options.ShutdownGrace)
	}
}
