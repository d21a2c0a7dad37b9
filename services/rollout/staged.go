package rollout

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
)

// stuckAfter is how long a cluster may be under way before its run says so.
const stuckAfter = 5 * time.Minute

var policy = stage.Policy{CatchUp: true, SoakNeedsHealth: true, SkipEmpty: true, SkipOffline: true, Supersede: true}

// staged moves an External placement. The active run takes clusters forward; the
// last one that succeeded serves those which it has not reached.
func (pl *plan) staged() {
	if pl.prepareRuns() || pl.autoRun() {
		pl.wait(because("the hub is working out the latest change"))
		return
	}
	active, last := pl.s.Rollouts.Runs[pl.r.Active], pl.s.Rollouts.Runs[pl.r.Last]
	if active != nil {
		rollback := cmp.Or(active.Strategy.AutoRollback, pl.p.Spec.Strategy.AutoRollback)
		if !pl.stopped(active) && pl.judge(rollback, active) {
			return
		}
		pl.drive(active)
		pl.wait(pl.waits[active.Key])
	}
	if pl.r.Rollback != nil {
		pl.roll()
	}
	for _, run := range slices.Backward(pl.openRuns()) {
		if o := pl.waits[run.Key]; o.Why != "" {
			pl.wait(because("run %s: %s", run.Key.Name(), o.Why))
		}
	}
	// A step of the active run may have reached more clusters, so it is folded first.
	if last != nil && len(pl.Events) == 0 {
		pl.wait(pl.advance(last, pl.stages(last)).Obstacle)
	}
	pl.finishFailovers(pl.unready())
}

func (pl *plan) stopped(run *state.Run) bool { return pl.s.RunSpec(run).State != placement.StateRun }

func (pl *plan) unready() (n int) {
	for _, t := range pl.p.Targets {
		if t.Scheduled() && !t.Up() {
			n++
		}
	}
	return n
}

// advance lets the engine take a run's stages on, and releases what it starts.
func (pl *plan) advance(run *state.Run, stages []stage.Stage) stage.Output {
	out := stage.Advance(stage.Input{
		Policy: policy, Stages: stages, Progress: run.Progress, Now: pl.now, Listening: pl.s.History.Listening,
		Paused: pl.r.Paused != nil || pl.stopped(run),
	})
	if len(out.Transitions) > 0 {
		pl.emit(&events.RunAdvanced{RunRef: run.Ref(), Transitions: out.Transitions})
	}
	for _, cluster := range out.Start {
		pl.release(cluster, run.Members[cluster].Variant)
	}
	pl.wakeBy(out.Wake)
	return out
}

func (pl *plan) drive(run *state.Run) {
	stages := pl.stages(run)
	out := pl.advance(run, stages)
	pl.noteStuck(run, stages)
	switch {
	case pl.r.Paused != nil:
		pl.waitRun(run, pl.paused())
	case pl.stopped(run):
		pl.waitRun(run, because("the run is stopped until its spec.state is set to Run"))
	case out.End == stage.Finished:
		pl.deleteStage(run, out)
	default:
		pl.waitRun(run, out.Obstacle)
	}
}

func runPeriod(run *state.Run) time.Duration {
	return time.Duration(run.Strategy.UnavailablePeriodSeconds) * time.Second
}

// stages describes a live run to the engine.
func (pl *plan) stages(run *state.Run) []stage.Stage {
	stages := make([]stage.Stage, len(run.Strategy.Stages))
	for i, clusters := range StageClusters(pl.s, run) {
		spec := &run.Strategy.Stages[i]
		concurrency, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(spec.MaxConcurrency, intstr.FromInt32(1)), len(clusters), false)
		stages[i] = stage.Stage{
			Name: spec.Name, Concurrency: max(1, concurrency), Metrics: spec.MetricGates, Soak: Soak(spec),
			Members:       make([]stage.Member, 0, len(clusters)),
			ApproveBefore: placement.FindTask(spec.BeforeStageTasks, placement.Approval) != nil,
			ApproveAfter:  placement.FindTask(spec.AfterStageTasks, placement.Approval) != nil,
		}
		for _, cluster := range clusters {
			if !pl.overtaken(run, cluster) {
				stages[i].Members = append(stages[i].Members, pl.runMember(run, cluster))
			}
		}
	}
	return stages
}

// Soak returns the length of a stage's TimedWait, or 0.
func Soak(spec *placement.Stage) time.Duration {
	if task := placement.FindTask(spec.AfterStageTasks, placement.TimedWait); task != nil && task.WaitTime != nil {
		return task.WaitTime.Duration
	}
	return 0
}

// overtaken reports whether a cluster is no longer the business of a run that
// has succeeded, because a later run has reached it.
func (pl *plan) overtaken(run *state.Run, cluster string) bool {
	if run.Key != pl.r.Last {
		return false
	}
	t := pl.p.Targets[cluster]
	if t.Released() && t.Variant != run.Members[cluster].Variant && (run.Members[cluster].Started != 0 || pl.r.Updated[cluster] != nil) {
		return true
	}
	active := pl.s.Rollouts.Runs[pl.r.Active]
	if active == nil || active.Members[cluster] == nil {
		return false
	}
	at := active.Members[cluster].Stage
	record := active.Progress.At(at)
	needsApproval := at != events.NoStage && len(active.Strategy.Stages[at].BeforeStageTasks) > 0 && !record.Before.Given()
	return !record.Started.IsZero() || !record.Completed.IsZero() && !needsApproval
}

func (pl *plan) runMember(run *state.Run, cluster string) stage.Member {
	t, variant := pl.p.Targets[cluster], run.Members[cluster].Variant
	if t.Released() && t.Variant == variant {
		return pl.member(cluster, runPeriod(run))
	}
	var barrier stage.Obstacle
	if variant == "" {
		barrier = because("its overrides fail: %s", pl.p.Revision(run.Revision).Failures[cluster])
	} else {
		barrier = pl.releaseBarrier(cluster, variant)
	}
	return stage.Member{Name: cluster, Standing: stage.Waiting, Offline: !pl.s.Clusters[cluster].Reachable(), Why: barrier.Why, Until: barrier.Until}
}

func (pl *plan) noteStuck(run *state.Run, stages []stage.Stage) {
	var stuck []string
	if at := run.Progress.Current(); at < len(stages) && !run.Progress.At(at).Started.IsZero() {
		for _, m := range stages[at].Members {
			if t := pl.p.Targets[m.Name]; !m.Offline && m.Standing != stage.Waiting && !t.Up() && pl.due(t.ReleasedAt.Add(stuckAfter)) {
				stuck = append(stuck, m.Name)
			}
		}
	}
	if run.Stuck != (len(stuck) > 0) {
		pl.emit(&events.RunStuck{RunRef: run.Ref(), Clusters: stuck})
	}
}

// deleteStage withdraws from the clusters that were let go, all at once, and ends the run.
func (pl *plan) deleteStage(run *state.Run, out stage.Output) {
	var leaving, removing []string
	var blocked []stage.Member
	for cluster, t := range pl.p.Targets {
		if t.Scheduled() || t.Dropped == events.DropFailover {
			continue
		}
		if barrier := pl.removalBarrier(cluster); barrier.Why == "" {
			leaving = append(leaving, cluster)
		} else {
			blocked = append(blocked, stage.Member{Name: cluster, Why: barrier.Why, Until: barrier.Until})
			pl.wakeBy(barrier.Until)
		}
	}
	for _, cluster := range run.Removed {
		if left := pl.s.Leftovers[pl.id][cluster]; left != nil && pl.s.Clusters[cluster].Reachable() && !left.Outcome.Lingering() {
			removing = append(removing, cluster)
		}
	}
	switch {
	case len(leaving) > 0 && out.Obstacle.Why != "":
		// The clusters that replace them are still catching up.
		pl.waitRun(run, out.Obstacle)
	case len(leaving)+len(removing) > 0:
		pl.withdrawals = append(pl.withdrawals, leaving...)
		if step := len(run.Strategy.Stages); run.Progress.At(step).Started.IsZero() {
			pl.emit(&events.RunAdvanced{RunRef: run.Ref(), Transitions: []events.StageTransition{{Stage: step, Name: "deletion", Step: events.StageStarted}}})
		}
		pl.waitRun(run, because("removing the objects from %s", some(append(leaving, removing...))))
	case len(blocked) > 0:
		pl.waitRun(run, about("the deletion stage waits for", blocked))
	default:
		pl.end(run, events.RunSucceeded, "")
	}
}

// Probes lists the metric gates on which runs wait.
func Probes(s *state.State) (probes []stage.Probe) {
	for id, r := range s.Rollouts.Placements {
		run := s.Rollouts.Runs[r.Active]
		if run == nil || run.Progress.Current() >= len(run.Strategy.Stages) {
			continue
		}
		for _, probe := range run.Progress.Probes(run.Key, run.UID, run.Strategy.Stages[run.Progress.Current()].MetricGates) {
			probe.Placement = id
			probes = append(probes, probe)
		}
	}
	return probes
}
