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
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// stuckAfter is how long a cluster may be under way before its run says so.
const stuckAfter = 5 * time.Minute

var policy = stage.Policy{CatchUp: true, SoakNeedsHealth: true, SkipEmpty: true, SkipOffline: true, Supersede: true}

// staged moves an External placement. The active run takes clusters forward; the
// last one that succeeded serves those which it has not reached.
func (rd *round) staged() {
	if rd.prepareRuns() || rd.autoRun() {
		rd.wait(because("the hub is working out the latest change"))
		return
	}
	active, last := facts.Of(rd.s).Runs[rd.r.Active], facts.Of(rd.s).Runs[rd.r.Last]
	if active != nil {
		rollback := cmp.Or(active.Strategy.AutoRollback, rd.p.Spec.Strategy.AutoRollback)
		if !rd.stopped(active) && rd.judge(rollback, active) {
			return
		}
		rd.drive(active)
		rd.wait(rd.waits[active.Key])
	}
	// A run that succeeded can still fail, if its revision turns out not to be good.
	if active == nil && last != nil && rd.r.Revoked && rd.judge(cmp.Or(last.Strategy.AutoRollback, rd.p.Spec.Strategy.AutoRollback), last) {
		return
	}
	if rd.r.Rollback != nil {
		rd.roll()
	}
	for _, run := range slices.Backward(rd.openRuns()) {
		if o := rd.waits[run.Key]; o.Why != "" {
			rd.wait(because("run %s: %s", run.Key.Name(), o.Why))
		}
	}
	// A step of the active run may have reached more clusters, so it is folded first.
	if last != nil && len(rd.Events) == 0 && (!rd.r.Revoked || rd.r.Rollback == nil) {
		rd.wait(rd.advance(last, rd.stages(last)).Obstacle)
	}
	rd.finishFailovers(rd.unready())
}

func (rd *round) stopped(run *facts.Run) bool {
	return facts.RunSpec(rd.s, run).State != placement.StateRun
}

func (rd *round) unready() (n int) {
	for _, t := range rd.p.Targets {
		if t.Scheduled() && !t.Up() {
			n++
		}
	}
	return n
}

// advance lets the engine take a run's stages on, and releases what it starts.
func (rd *round) advance(run *facts.Run, stages []stage.Stage) stage.Output {
	out := stage.Advance(stage.Input{
		Policy: policy, Stages: stages, Progress: run.Progress, Now: rd.now, Listening: rd.s.Listening,
		Paused: rd.r.Paused != nil || rd.stopped(run),
	})
	if len(out.Transitions) > 0 {
		rd.emit(&events.RunAdvanced{RunRef: run.Ref(), Transitions: out.Transitions})
	}
	for _, cluster := range out.Start {
		rd.send(cluster, parcel{variant: run.Members[cluster].Variant}, rd.settingsOfRun(run, rd.p.Targets[cluster]))
	}
	rd.wakeBy(out.Wake)
	return out
}

func (rd *round) drive(run *facts.Run) {
	stages := rd.stages(run)
	out := rd.advance(run, stages)
	rd.noteStuck(run, stages)
	switch {
	case rd.r.Paused != nil:
		rd.waitRun(run, rd.paused())
	case rd.stopped(run):
		rd.waitRun(run, because("the run is stopped until its spec.state is set to Run"))
	case out.End == stage.Finished:
		rd.deleteStage(run, out)
	default:
		rd.waitRun(run, out.Obstacle)
	}
}

// stages describes a live run to the engine.
func (rd *round) stages(run *facts.Run) []stage.Stage {
	stages := make([]stage.Stage, len(run.Strategy.Stages))
	for i, clusters := range StageClusters(rd.s, run) {
		spec := &run.Strategy.Stages[i]
		concurrency, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(spec.MaxConcurrency, intstr.FromInt32(1)), len(clusters), false)
		stages[i] = stage.Stage{
			Name: spec.Name, Concurrency: max(1, concurrency), Metrics: spec.MetricGates, Soak: Soak(spec),
			Members:       make([]stage.Member, 0, len(clusters)),
			ApproveBefore: placement.FindTask(spec.BeforeStageTasks, placement.Approval) != nil,
			ApproveAfter:  placement.FindTask(spec.AfterStageTasks, placement.Approval) != nil,
		}
		// A tenant chooses its clusters, and could otherwise leave out those of a stage that needs an approval.
		stages[i].Required = tenancy.StagedOnly(rd.s, rd.p) && (stages[i].ApproveBefore || stages[i].ApproveAfter)
		if stages[i].Required && len(clusters) == 0 {
			stages[i].Metrics, stages[i].Soak = nil, 0 // There is nothing to measure.
		}
		for _, cluster := range clusters {
			if !rd.overtaken(run, cluster) {
				stages[i].Members = append(stages[i].Members, rd.runMember(run, cluster))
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
func (rd *round) overtaken(run *facts.Run, cluster string) bool {
	if run.Key != rd.r.Last {
		return false
	}
	t := rd.p.Targets[cluster]
	if t.Released() && t.Variant != run.Members[cluster].Variant && (run.Members[cluster].Started != 0 || rd.r.Updated[cluster] != nil) {
		return true
	}
	active := facts.Of(rd.s).Runs[rd.r.Active]
	if active == nil || active.Members[cluster] == nil {
		return false
	}
	at := active.Members[cluster].Stage
	record := active.Progress.At(at)
	needsApproval := at != events.NoStage && len(active.Strategy.Stages[at].BeforeStageTasks) > 0 && !record.Before.Given()
	return !record.Started.IsZero() || !record.Completed.IsZero() && !needsApproval
}

func (rd *round) runMember(run *facts.Run, cluster string) stage.Member {
	variant := run.Members[cluster].Variant
	if rd.hasRun(run, cluster) {
		m := rd.member(cluster, runPeriod(run))
		// A stage's gates must judge the edit itself. A rolling update goes on
		// without it, or it and a run could wait for each other.
		if held, found := rd.p.Targets[cluster].Outcome.AwaitedSharer(); found && m.State == stage.Done {
			m.State, m.Why = stage.Busy, string(held.Key)+": "+held.Message
		}
		return m
	}
	var barrier stage.Obstacle
	if failure := rd.p.Revision(run.Revision).Failures[cluster]; variant == "" && failure == "" {
		barrier = because("its overrides failed when the run began, and their edit needs a new run")
	} else if variant == "" {
		barrier = because("its overrides fail: %s", failure)
	} else {
		barrier = rd.releaseBarrier(cluster, variant)
	}
	return stage.Member{Name: cluster, State: stage.Waiting, Offline: !rd.s.Clusters[cluster].Reachable(), Why: barrier.Why, Until: barrier.Until}
}

func (rd *round) noteStuck(run *facts.Run, stages []stage.Stage) {
	var stuck []string
	if at := run.Progress.Current(); at < len(stages) && !run.Progress.At(at).Started.IsZero() {
		for _, m := range stages[at].Members {
			if t := rd.p.Targets[m.Name]; !m.Offline && m.State != stage.Waiting && !t.Up() && rd.due(t.ReleasedAt.Add(stuckAfter)) {
				stuck = append(stuck, m.Name)
			}
		}
	}
	if run.Stuck != (len(stuck) > 0) {
		rd.emit(&events.RunStuck{RunRef: run.Ref(), Clusters: stuck})
	}
}

// deleteStage withdraws from the clusters that were let go, all at once, and ends the run.
func (rd *round) deleteStage(run *facts.Run, out stage.Output) {
	var leaving, removing []string
	var blocked []stage.Member
	for cluster, t := range rd.p.Targets {
		if t.Scheduled() || t.Dropped == events.DropFailover {
			continue
		}
		if barrier := rd.removalBarrier(cluster); barrier.Why == "" {
			leaving = append(leaving, cluster)
		} else {
			blocked = append(blocked, stage.Member{Name: cluster, Why: barrier.Why, Until: barrier.Until})
			rd.wakeBy(barrier.Until)
		}
	}
	for _, cluster := range run.Removed {
		if left := rd.s.Leftovers[rd.id][cluster]; left != nil && rd.s.Clusters[cluster].Reachable() && !left.Outcome.Lingering() {
			removing = append(removing, cluster)
		}
	}
	switch {
	case len(leaving) > 0 && out.Obstacle.Why != "":
		// The clusters that replace them are still catching up.
		rd.waitRun(run, out.Obstacle)
	case len(leaving)+len(removing) > 0:
		rd.withdrawals = append(rd.withdrawals, leaving...)
		if step := len(run.Strategy.Stages); run.Progress.At(step).Started.IsZero() {
			rd.emit(&events.RunAdvanced{RunRef: run.Ref(), Transitions: []events.StageTransition{{Stage: step, Name: "deletion", Step: events.StageStarted}}})
		}
		rd.waitRun(run, because("removing the objects from %s", some(append(leaving, removing...))))
	case len(blocked) > 0:
		rd.waitRun(run, about("the deletion stage waits for", blocked))
	default:
		rd.end(run, events.RunSucceeded, "")
	}
}

// Probes lists the metric gates on which runs wait.
func Probes(s *state.State) (probes []stage.Probe) {
	for id, r := range facts.Of(s).Placements {
		run := facts.Of(s).Runs[r.Active]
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
