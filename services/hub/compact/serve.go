package compact

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

// interval is how often a process looks at its schedule, and at what is left to remove.
const interval = 5 * time.Minute

// Request asks for a compaction.
type Request struct {
	// Before is a moment, as events.ParseMoment reads it.
	Before string `json:"before"`
	DryRun bool   `json:"dryRun,omitempty"`
}

// Ask asks a hub to compact its log.
var Ask = rpc.Endpoint[Request, Result]{
	Path: "/pennant/compact", MaxBytes: 1 << 10,
	Needs: func(Request) []query.Permission { return []query.Permission{query.OnLog("delete", "")} },
}

// Route serves [Ask].
func (c *Compactor) Route() rpc.Route {
	return Ask.Answer(func(ctx context.Context, req Request) (Result, error) {
		before, err := events.ParseMoment(req.Before)
		if err != nil {
			return Result{}, err
		}
		if req.DryRun {
			return c.Plan(ctx, before)
		}
		user, _ := request.UserFrom(ctx) // The request has been authorized.
		return c.Compact(ctx, before, pki.Author(ctx, user.GetName()))
	})
}

// Run removes what any process's compactions drop, until ctx ends. Unless keep is
// 0, it also compacts the history that is older than that.
func (c *Compactor) Run(ctx context.Context, keep time.Duration) error {
	finished := wake.New()
	var seen uint64
	defer c.Runner.Observe(func(s *state.State, _ *state.Change) {
		if s.History.Finished != seen {
			seen = s.History.Finished
			finished.Send()
		}
	})()
	for {
		err := c.tidy(ctx)
		if keep > 0 {
			err = errors.Join(err, c.Due(ctx, keep))
		}
		if err != nil && !errors.Is(err, errOvertaken) && ctx.Err() == nil {
			slog.Warn("cannot compact the log; will try again", "err", err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-finished:
		// Replicas with one schedule must not keep overtaking each other.
		case <-time.After(wait.Jitter(interval, 0.5)):
		}
	}
}
