package hub

import (
	"context"
	"errors"
	"log/slog"
	"syscall"
	"time"

	"github.com/pennant-fleet/pennant/services/internal/net/bus"
)

const roomPoll = 500 * time.Millisecond

// Run runs a hub until ctx ends or it fails, and calls ready after each start. A
// hub that a full disk has stopped, or kept from starting, starts when there is room.
func Run(ctx context.Context, options Options, ready func(*Hub)) error {
	for hadRoom := false; ; {
		h, err := Start(ctx, options)
		if err == nil {
			ready(h)
			hadRoom, err = false, h.Wait()
		}
		full := errors.Is(err, bus.ErrFull) || errors.Is(err, bus.ErrStoreFailed) || errors.Is(err, syscall.ENOSPC)
		// If a start fails twice although there is room, waiting will not help.
		if !full || hadRoom && bus.HasRoom(options.Data) {
			return err
		}
		hadRoom = bus.HasRoom(options.Data)
		slog.Error("the hub is down, and starts when its disk has room", "err", err)
		for waiting := true; waiting; waiting = !bus.HasRoom(options.Data) {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(roomPoll):
			}
		}
	}
}
