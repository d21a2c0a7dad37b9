package rollout

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

const (
	// maxRunName is the limit of a label's value, which a run's name becomes.
	maxRunName = 63
	// keptRuns bounds the ended runs of the hub's own making, since each lists every cluster.
	keptRuns = 3
)

// openRuns returns the placement's runs that have not ended, oldest first.
func (rd *round) openRuns() (runs []*facts.Run) {
	for _, key := range facts.Of(rd.s).RunsOf[rd.id] {
		if run := facts.Of(rd.s).Runs[key]; run.Result == "" {
			runs = append(runs, run)
		}
	}
	return runs
}

func (rd *round) waitRun(run *facts.Run, o stage.Obstacle) {
	if rd.waits == nil {
		rd.waits = map[events.Key]stage.Obstacle{}
	}
	rd.waits[run.Key] = o
	rd.wakeBy(o.Until)
}

func (rd *round) holdRuns(why string) {
	rd.wait(stage.Obstacle{Why: why})
	for _, run := range rd.openRuns() {
		rd.waitRun(run, stage.Obstacle{Why: why})
	}
}

func (rd *round) end(run *facts.Run, result events.RunResult, message string) {
	rd.emit(&events.RunEnded{RunRef: run.Ref(), Result: result, Message: message})
}

// tidyRuns ends the runs of a deleted placement, and removes the hub's own old
// runs. It reports whether it did either.
func (rd *round) tidyRuns() bool {
	var made, removed []events.Key
	for _, key := range facts.Of(rd.s).RunsOf[rd.id] {
		run := facts.Of(rd.s).Runs[key]
		switch orphan := run.PlacementUID != "" && (rd.p == nil || rd.p.UID != run.PlacementUID); {
		case orphan && run.Made:
			removed = append(removed, key)
		case orphan && run.Result == "":
			rd.end(run, events.RunFailed, "the placement was deleted")
		case run.Made && run.Result != "" && key != rd.r.Last:
			made = append(made, key)
		}
	}
	removed = append(removed, made[:max(0, len(made)-keptRuns)]...)
	if len(removed) > 0 {
		rd.emit(&events.RunsRemoved{Placement: rd.id, Runs: removed})
	}
	return len(rd.Events) > 0
}

// prepareRuns initializes new runs, keeps the clusters of all live runs up to
// date, and begins a run whose state is Run. It reports whether there was any
// such work, which has to be folded before a run can move.
func (rd *round) prepareRuns() bool {
	var next *facts.Run
	for _, run := range rd.openRuns() {
		if run.Strategy == nil {
			rd.initialize(run)
			continue
		}
		rd.assign(run)
		switch {
		case run.Begun != 0:
		case facts.RunSpec(rd.s, run).State != placement.StateRun:
			rd.waitRun(run, because("the run waits for its spec.state to be set to Run"))
		case next == nil:
			next = run
		}
	}
	if last := facts.Of(rd.s).Runs[rd.r.Last]; last != nil {
		rd.assign(last)
	}
	if next != nil {
		if active := facts.Of(rd.s).Runs[rd.r.Active]; active != nil {
			end := stage.Advance(stage.Input{Policy: policy, Newer: true}).End
			rd.end(active, events.RunResult(end), fmt.Sprintf("by run %s, with revision %d", next.Key.Name(), next.Revision))
		}
		rd.emit(&events.RunBegun{RunRef: next.Ref()})
	}
	return len(rd.Events) > 0
}

// initialize waits for what may simply not have been applied yet, and fails a
// run that cannot be carried out as it was written.
func (rd *round) initialize(run *facts.Run) {
	spec := facts.RunSpec(rd.s, run)
	if !rd.p.External() {
		rd.end(run, events.RunFailed, "the placement's strategy type is not External")
		return
	}
	revision := rd.p.Newest()
	if spec.ResourceSnapshotIndex != "" {
		index, err := strconv.Atoi(spec.ResourceSnapshotIndex)
		revision = rd.p.Revision(index)
		if err != nil || revision == nil {
			rd.end(run, events.RunFailed, fmt.Sprintf("revision %s is not retained; see pennant rollout history", spec.ResourceSnapshotIndex))
			return
		}
	}
	object := rd.s.Objects[facts.StagedKey(placement.KindStagedStrategy, rd.id.Namespace(), spec.StagedRolloutStrategyName)]
	if object == nil {
		rd.waitRun(run, because("the strategy %s does not exist", spec.StagedRolloutStrategyName))
		return
	}
	if len(rd.p.Targets) == 0 {
		rd.waitRun(run, because("the placement is not scheduled on any cluster yet"))
		return
	}
	strategy := state.Decode[placement.StagedUpdateStrategy](object).Spec
	// No user would correct a run that the hub made, so it goes ahead with the fleet as it
	// is.
	if misfit := rd.misfit(&strategy); misfit != "" && !run.Made {
		rd.end(run, events.RunFailed, misfit)
		return
	}
	if why := rd.mistypedStage(&strategy); why != "" {
		rd.waitRun(run, stage.Obstacle{Why: why})
		return
	}
	rd.emit(&events.RunInitialized{RunRef: run.Ref(), PlacementUID: rd.p.UID, Revision: revision.Index, Digest: revision.Digest, Strategy: strategy})
}

// mistypedStage names a stage that is empty while a cluster is in no stage. The
// cluster was probably meant for it, and an empty stage is skipped with its gates.
func (rd *round) mistypedStage(strategy *placement.StagedStrategySpec) string {
	all, filled, outside := selectorsOf(strategy), make([]bool, len(strategy.Stages)), ""
	for _, cluster := range rd.p.Scheduled() {
		if at := all.first(0, rd.s.Clusters[cluster].Labels); at != events.NoStage {
			filled[at] = true
		} else if outside == "" {
			outside = cluster
		}
	}
	if empty := slices.Index(filled, false); empty >= 0 && outside != "" {
		return fmt.Sprintf("stage %s selects no cluster and cluster %s is in no stage; check their labels", strategy.Stages[empty].Name, outside)
	}
	return ""
}

// autoRun makes a run for a change that no run has been made for, and reports
// whether it did. New content supersedes a run that is under way; a change of
// policy, settings or labels waits for it.
func (rd *round) autoRun() bool {
	auto, mark := rd.p.Spec.Strategy.AutoRun, rd.r.Mark(rd.p)
	if auto == nil || mark == rd.r.AutoRun {
		return false
	}
	active, last := facts.Of(rd.s).Runs[rd.r.Active], facts.Of(rd.s).Runs[rd.r.Last]
	finished := last != nil && last.Edition == mark.Edition && rd.r.Rollback == nil
	taken := finished || mark.Edition == rd.r.AutoRun.Edition || active != nil && active.Edition == mark.Edition
	if taken && (!finished || active != nil || last.Revision != rd.p.Newest().Index || !rd.outdated(last)) {
		return false
	}
	if why := rd.stillUndone(); why != "" {
		rd.wait(because("revision %d is held: %s", rd.p.Newest().Index, why))
		return false
	}
	for _, run := range rd.openRuns() {
		if run.Made && run.Strategy == nil && facts.RunSpec(rd.s, run).StagedRolloutStrategyName == auto.StrategyName {
			return false // it will take the newest revision when it can start
		}
	}
	rd.emit(NewRun(rd.s, rd.p, auto.StrategyName))
	return true
}

// outdated reports whether a run that succeeded would leave work undone.
func (rd *round) outdated(last *facts.Run) bool {
	if last.Policy != facts.PolicyOf(rd.p) {
		return true
	}
	rendered := rd.p.Revision(last.Revision).Rendered
	for cluster, t := range rd.p.Targets {
		member := last.Members[cluster]
		if t.Dropped == events.DropPolicy || member != nil && member.Stage != events.NoStage && (member.Variant != rendered[cluster] || t.Interim != nil) {
			return true
		}
	}
	return false
}

// NewRun returns the event that makes a run of the newest revision, under a free name.
func NewRun(s *state.State, p *state.Placement, strategy string) *events.RunCreated {
	for n := facts.Of(s).For(p.ID).Made + 1; ; n++ {
		name, suffix := p.ID.Name(), "-"+strconv.Itoa(n)
		if len(name)+len(suffix) > maxRunName {
			suffix = "-" + string(events.Sum([]byte(name)))[:6] + suffix
			name = strings.TrimRight(name[:maxRunName-len(suffix)], ".-")
		}
		if key := facts.StagedKey(placement.KindStagedRun, p.ID.Namespace(), name+suffix); s.Objects[key] == nil {
			return &events.RunCreated{PlacementRef: p.Ref(), Run: key, Strategy: strategy}
		}
	}
}
