package plan

import (
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout"
	rolloutfacts "github.com/pennant-fleet/pennant/services/rollout/facts"
	"github.com/pennant-fleet/pennant/services/scheduler"
)

func notes(s *state.State, p *state.Placement) []string {
	notes := slices.Concat(p.Unmatched, p.MissingDependencies())
	if p.Invalid != "" {
		notes = []string{"the selection is invalid, so what is placed stays: " + p.Invalid}
	}
	if picked := len(p.Scheduled()); picked < p.Schedule.Wanted || picked == 0 {
		notes = append(notes, fmt.Sprintf("placed on %d of %d wanted clusters%s", picked, p.Schedule.Wanted, scheduler.Rejections(s, p)))
	}
	if p.Newest() != nil {
		if shortfalls := scheduler.DescribeShortfalls(s, p, p.Newest().Index); shortfalls != "" {
			notes = append(notes, shortfalls)
		}
	}
	if removal := rollout.HeldRemoval(s, p); removal != nil {
		notes = append(notes, removal.Message)
	}
	if rolloutfacts.Of(s).For(p.ID).Paused != nil {
		notes = append(notes, "the rollout is paused")
	}
	if back := rolloutfacts.Of(s).For(p.ID).Rollback; back != nil {
		notes = append(notes, back.Describe()+"; applying the same objects does not ship them again: change them, or run pennant rollout resume --retry "+string(p.ID))
	}
	if mismatches := scheduler.DescribeMismatches(s, p); mismatches != "" {
		notes = append(notes, mismatches)
	}
	var failing []string
	for name, t := range p.Targets {
		if phase := t.Phase(); t.Scheduled() && (phase == events.PhaseApplyFailed || phase == events.PhaseRefused) {
			failing = append(failing, name)
		}
	}
	if len(failing) > 0 {
		slices.Sort(failing)
		notes = append(notes, prose.First(3, failing)+" could not apply all of the last release, and may run older objects than this plan compares with")
	}
	if auto := p.Spec.Strategy.AutoRun; auto != nil {
		notes = append(notes, "the hub starts a staged run for each change, with the strategy "+auto.StrategyName)
	} else if p.External() {
		note := "the strategy is External, so nothing reaches a cluster until a staged run"
		if p.Divides() {
			note += ", but for new shares of the count that it has"
		}
		notes = append(notes, note)
	}
	if p.WantedSettings().Apply.Type == placement.ReportDiff {
		notes = append(notes, "the apply type is ReportDiff, so members compare and write nothing")
	}
	return notes
}
