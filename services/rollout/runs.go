package rollout

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
)

const (
	// maxRunName is the limit of a label's value, which a run's name becomes.
	maxRunName = 63
	// keptRuns bounds the ended runs of the hub's own making, since each lists every cluster.
	keptRuns = 3
)

// openRuns returns the placement's runs that have not ended, oldest first.
func (pl *plan) openRuns() (runs []*state.Run) {
	for _, key := range pl.s.Rollouts.RunsOf[pl.id] {
		if run := pl.s.Rollouts.Runs[key]; run.Result == "" {
			runs = append(runs, run)
		}
	}
	return runs
}

func (pl *plan) waitRun(run *state.Run, o stage.Obstacle) {
	if pl.waits == nil {
		pl.waits = map[events.Key]stage.Obstacle{}
	}
	pl.waits[run.Key] = o
	pl.wakeBy(o.Until)
}

func (pl *plan) holdRuns(why string) {
	pl.wait(stage.Obstacle{Why: why})
	for _, run := range pl.openRuns() {
		pl.waitRun(run, stage.Obstacle{Why: why})
	}
}

func (pl *plan) end(run *state.Run, result events.RunResult, message string) {
	pl.emit(&events.RunEnded{RunRef: run.Ref(), Result: result, Message: message})
}

// tidyRuns ends the runs of a deleted placement, and removes the hub's own old
// runs. It reports whether it did either.
func (pl *plan) tidyRuns() bool {
	var made, removed []events.Key
	for _, key := range pl.s.Rollouts.RunsOf[pl.id] {
		run := pl.s.Rollouts.Runs[key]
		switch orphan := run.PlacementUID != "" && (pl.p == nil || pl.p.UID != run.PlacementUID); {
		case orphan && run.Made:
			removed = append(removed, key)
		case orphan && run.Result == "":
			pl.end(run, events.RunFailed, "the placement was deleted")
		case run.Made && run.Result != "" && key != pl.r.Last:
			made = append(made, key)
		}
	}
	if removed = append(removed, made[:max(0, len(made)-keptRuns)]...); len(removed) > 0 {
		pl.emit(&events.RunsRemoved{Placement: pl.id, Runs: removed})
	}
	return len(pl.Events) > 0
}

// prepareRuns initializes new runs, keeps the clusters of all live runs up to
// date, and begins a run whose state is Run. It reports whether there was any
// such work, which has to be folded before a run can move.
func (pl *plan) prepareRuns() bool {
	var next *state.Run
	for _, run := range pl.openRuns() {
		if run.Strategy == nil {
			pl.initialize(run)
			continue
		}
		pl.assign(run)
		switch {
		case run.Begun != 0:
		case pl.s.RunSpec(run).State != placement.StateRun:
			pl.waitRun(run, because("the run waits for its spec.state to be set to Run"))
		case next == nil:
			next = run
		}
	}
	if last := pl.s.Rollouts.Runs[pl.r.Last]; last != nil {
		pl.assign(last)
	}
	if next != nil {
		if active := pl.s.Rollouts.Runs[pl.r.Active]; active != nil {
			end := stage.Advance(stage.Input{Policy: policy, Newer: true}).End
			pl.end(active, events.RunResult(end), fmt.Sprintf("by run %s, with revision %d", next.Key.Name(), next.Revision))
		}
		pl.emit(&events.RunBegun{RunRef: next.Ref()})
	}
	return len(pl.Events) > 0
}

// initialize waits for what may simply not have been applied yet, and fails a
// run that cannot be carried out as it was written.
func (pl *plan) initialize(run *state.Run) {
	spec := pl.s.RunSpec(run)
	if !pl.p.External() {
		pl.end(run, events.RunFailed, "the placement's strategy type is not External")
		return
	}
	revision := pl.p.Newest()
	if spec.ResourceSnapshotIndex != "" {
		index, err := strconv.Atoi(spec.ResourceSnapshotIndex)
		if revision = pl.p.Revision(index); err != nil || revision == nil {
			pl.end(run, events.RunFailed, fmt.Sprintf("revision %s is not retained; see pennant rollout history", spec.ResourceSnapshotIndex))
			return
		}
	}
	object := pl.s.Objects[state.StagedKey(placement.KindStagedStrategy, pl.id.Namespace(), spec.StagedRolloutStrategyName)]
	if object == nil {
		pl.waitRun(run, because("the strategy %s does not exist", spec.StagedRolloutStrategyName))
		return
	}
	if len(pl.p.Targets) == 0 {
		pl.waitRun(run, because("the placement is not scheduled on any cluster yet"))
		return
	}
	strategy := state.Decode[placement.StagedUpdateStrategy](object).Spec
	// Nobody is there to replace a run that the hub made, so it takes the fleet as it is.
	if misfit := pl.misfit(&strategy); misfit != "" && !run.Made {
		pl.end(run, events.RunFailed, misfit)
		return
	}
	pl.emit(&events.RunInitialized{RunRef: run.Ref(), PlacementUID: pl.p.UID, Revision: revision.Index, Digest: revision.Digest, Strategy: strategy})
}

// autoRun makes a run for a change that no run has been made for, and reports
// whether it did. New content supersedes a run that is under way; a change of
// policy or labels waits for it.
func (pl *plan) autoRun() bool {
	auto, mark := pl.p.Spec.Strategy.AutoRun, pl.r.Mark(pl.p)
	if auto == nil || mark == pl.r.AutoRun {
		return false
	}
	active, last := pl.s.Rollouts.Runs[pl.r.Active], pl.s.Rollouts.Runs[pl.r.Last]
	finished := last != nil && last.Edition == mark.Edition && pl.r.Rollback == nil
	taken := finished || mark.Edition == pl.r.AutoRun.Edition || active != nil && active.Edition == mark.Edition
	if taken && (!finished || active != nil || last.Revision != pl.p.Newest().Index || !pl.outdated(last)) {
		return false
	}
	for _, run := range pl.openRuns() {
		if run.Made && run.Strategy == nil && pl.s.RunSpec(run).StagedRolloutStrategyName == auto.StrategyName {
			return false // it will take the newest revision when it can start
		}
	}
	pl.emit(NewRun(pl.s, pl.p, auto.StrategyName))
	return true
}

// outdated reports whether a run that succeeded would leave work undone.
func (pl *plan) outdated(last *state.Run) bool {
	if last.Policy != pl.p.RunPolicy() {
		return true
	}
	rendered := pl.p.Revision(last.Revision).Rendered
	for cluster, member := range last.Members {
		if member.Stage != events.NoStage && member.Variant != rendered[cluster] {
			return true
		}
	}
	return false
}

// NewRun returns the event that makes a run of the newest revision, under a free name.
func NewRun(s *state.State, p *state.Placement, strategy string) *events.RunCreated {
	for n := s.Rollouts.Of(p.ID).Made + 1; ; n++ {
		name, suffix := p.ID.Name(), "-"+strconv.Itoa(n)
		if len(name)+len(suffix) > maxRunName {
			suffix = "-" + string(events.Sum([]byte(name)))[:6] + suffix
			name = strings.TrimRight(name[:maxRunName-len(suffix)], ".-")
		}
		if key := state.StagedKey(placement.KindStagedRun, p.ID.Namespace(), name+suffix); s.Objects[key] == nil {
			return &events.RunCreated{PlacementRef: p.Ref(), Run: key, Strategy: strategy}
		}
	}
}
