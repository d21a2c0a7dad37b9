package agent

import (
	"context"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

const (
	// gather lets reports share a write to the store, for as long as work is queued.
	gather, gatherStep = 25 * time.Millisecond, time.Millisecond
	// saveWithin bounds how long a change that no report waits for stays unsaved.
	saveWithin = time.Second
)

// report stores the state and then tells the hub of the outcomes that changed.
func (a *Agent) report(ctx context.Context) {
	tick := time.NewTicker(saveWithin)
	defer tick.Stop()
	for {
		due := false
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			due = true
		case <-a.inventory.News:
			for waited := time.Duration(0); waited < gather && a.queue.Len() > 0; waited += gatherStep {
				kube.Sleep(ctx, gatherStep)
			}
		}
		outcomes := a.inventory.TakeOutcomes()
		if len(outcomes) == 0 && !due {
			continue
		}
		err := a.saver.SaveAll(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			a.unstored(outcomes, err)
		}
		if len(outcomes) > 0 {
			a.hub.Report(events.MemberReport{Outcomes: outcomes})
		}
		if err != nil {
			kube.Sleep(ctx, saveWithin)
			continue
		}
		if due {
			if err := a.saver.Scrub(ctx); err != nil && ctx.Err() == nil {
				a.log.Warn("a replaced secret value is still stored", "error", err)
			}
		}
		a.trim(ctx)
	}
}

// trim deletes replaced parts of the journal, for as long as no report waits.
func (a *Agent) trim(ctx context.Context) {
	for more := true; more; more = more && len(a.inventory.News) == 0 {
		var err error
		more, err = a.saver.Trim(ctx)
		if err != nil && ctx.Err() == nil {
			a.log.Warn("old state was not deleted", "error", err)
		}
	}
}

// unstored turns outcomes into failures, since a restart would forget them, and has them reported again.
func (a *Agent) unstored(outcomes []events.PlacementOutcome, err error) {
	a.log.Warn("the agent's state is not stored", "error", err)
	for i, o := range outcomes {
		if !a.inventory.ReportAgain(o.Placement) {
			continue
		}
		outcome := &outcomes[i].Outcome
		outcome.Message = err.Error()
		switch outcome.Phase {
		case events.PhaseRemoved, events.PhaseRemoving:
			outcome.Phase = events.PhaseRemoving
		case events.PhaseDiffReported, events.PhaseDiffFailed:
			outcome.Phase = events.PhaseDiffFailed
		default:
			outcome.Phase = events.PhaseApplyFailed
		}
	}
}
