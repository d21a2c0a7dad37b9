package agent

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

const (
	// gather lets reports share a write to the store while the workers are busy.
	gather = 25 * time.Millisecond
	// saveWithin bounds how long a change that no report waits for stays unsaved.
	saveWithin = time.Second

	// An outcome lists at most maxListed objects of each sort, and about maxDetail bytes of values.
	maxListed = 100
	maxDetail = 256 << 10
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
		case <-a.news:
			if a.queue.Len() > 0 {
				kube.Sleep(ctx, gather)
			}
		}
		outcomes := a.takeOutcomes()
		if len(outcomes) == 0 && !due {
			continue
		}
		err := a.saveAll(ctx)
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
			if err := a.scrub(ctx); err != nil && ctx.Err() == nil {
				a.log.Warn("a replaced secret value is still stored", "error", err)
			}
		}
		a.trim(ctx)
	}
}

// trim deletes replaced parts of the journal, for as long as no report waits.
func (a *Agent) trim(ctx context.Context) {
	for more := true; more; more = more && len(a.news) == 0 {
		var err error
		a.saving.Lock()
		more, err = a.journal.Trim(ctx)
		a.saving.Unlock()
		if err != nil && ctx.Err() == nil {
			a.log.Warn("old state was not deleted", "error", err)
		}
	}
}

// takeOutcomes returns the outcomes that are complete and that the hub has not been told.
func (a *Agent) takeOutcomes() (outcomes []events.PlacementOutcome) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for id := range a.changed {
		p := a.placements[id]
		if p.open() != waves {
			continue
		}
		delete(a.changed, id)
		outcome := events.PlacementOutcome{Placement: id, Release: p.release(), Outcome: a.outcome(p)}
		if sum := sumOf(outcome); sum != p.reported {
			p.reported = sum
			outcomes = append(outcomes, outcome)
		}
	}
	return outcomes
}

// unstored turns outcomes into failures, since a restart would forget them, and has them reported again.
func (a *Agent) unstored(outcomes []events.PlacementOutcome, err error) {
	a.log.Warn("the agent's state is not stored", "error", err)
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, o := range outcomes {
		p := a.placements[o.Placement]
		if p == nil {
			continue
		}
		p.reported, a.changed[p.id] = "", true
		outcome := &outcomes[i].Outcome
		switch outcome.Message = err.Error(); outcome.Phase {
		case events.PhaseRemoved, events.PhaseRemoving:
			outcome.Phase = events.PhaseRemoving
		case events.PhaseDiffReported, events.PhaseDiffFailed:
			outcome.Phase = events.PhaseDiffFailed
		default:
			outcome.Phase = events.PhaseApplyFailed
		}
	}
}

// outcome sums up a placement's results. An object that is on its way out is listed, and does not lower the phase.
func (a *Agent) outcome(p *placed) (outcome events.Outcome) {
	worst, budget := available, maxDetail
	var notable []events.Key
	for key, r := range p.results {
		if r.state > available || r.drift != nil || r.diff != nil || r.status != nil {
			notable = append(notable, key)
		}
	}
	slices.Sort(notable)
	for _, key := range notable {
		r := p.results[key]
		c, wanted := a.objects[key].claims.of(p.id)
		problem := events.Problem{Key: key, Applied: r.state != notApplied || !wanted, Reason: r.reason, Message: r.message}
		if wanted {
			worst, problem.Version = max(worst, r.state), c.manifest.Version
		}
		if r.state > untracked {
			outcome.Problems = append(outcome.Problems, problem)
		}
		outcome.Untracked = outcome.Untracked || r.state == untracked
		outcome.Drifts = appendDiff(outcome.Drifts, r.drift, &budget)
		outcome.Diffs = appendDiff(outcome.Diffs, r.diff, &budget)
		if r.status != nil && len(r.status) <= budget {
			budget -= len(r.status) + len(key)
			outcome.Statuses = append(outcome.Statuses, events.ObjectStatus{Key: key, Status: r.status})
		}
	}
	outcome.Phase = phaseOf(p, worst)
	outcome.Problems, outcome.Message = summarize(outcome.Problems)
	return outcome
}

func phaseOf(p *placed, worst state) events.Phase {
	switch {
	case p.Withdrawal != nil && len(p.results) == 0:
		return events.PhaseRemoved
	case p.Withdrawal != nil:
		return events.PhaseRemoving
	case observes(p.Assignment) && worst == notApplied:
		return events.PhaseDiffFailed
	case observes(p.Assignment):
		return events.PhaseDiffReported
	}
	return [...]events.Phase{
		available: events.PhaseAvailable, untracked: events.PhaseAvailable, starting: events.PhaseApplied,
		degraded: events.PhaseDegraded, notApplied: events.PhaseApplyFailed,
	}[worst]
}

// summarize puts the worst problems first, bounds the list and words it in one line.
func summarize(problems []events.Problem) ([]events.Problem, string) {
	if len(problems) == 0 {
		return nil, ""
	}
	rank := func(p events.Problem) int {
		return slices.Index([]bool{!p.Applied, p.Reason == reasonFailed, true}, true)
	}
	slices.SortStableFunc(problems, func(a, b events.Problem) int { return rank(a) - rank(b) })
	message := fmt.Sprintf("%s: %s", problems[0].Key, problems[0].Message)
	if len(problems) > 1 {
		message += fmt.Sprintf(" (and %d more)", len(problems)-1)
	}
	return problems[:min(len(problems), maxListed)], message
}

// appendDiff lists a difference. Once the budget is spent, it keeps one path of each object and no values.
func appendDiff(list []events.ObjectDiff, diff *events.ObjectDiff, budget *int) []events.ObjectDiff {
	if diff == nil || len(list) == maxListed {
		return list
	}
	brief := *diff
	brief.Fields = nil
	for _, field := range diff.Fields {
		if *budget -= len(field.Path) + len(field.Hub) + len(field.Member); *budget < 0 {
			brief.Fields = append(brief.Fields, events.FieldDiff{Path: field.Path})
			break
		}
		brief.Fields = append(brief.Fields, events.FieldDiff{Path: field.Path, Hub: field.Hub, Member: field.Member})
	}
	return append(list, brief)
}
