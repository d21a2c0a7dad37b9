package rollout

import (
	"slices"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
)

// Describe reports on a placement's rollout.
func Describe(s *state.State, p *state.Placement, now time.Time) Report {
	pl := newPlan(s, p.ID, now)
	report := Report{
		Placement: p.ID, Revision: -1, Obstacle: pl.summary(),
		Approvals: PendingApprovals(s, p), Removal: HeldRemoval(s, p), Rollback: pl.r.Rollback, Paused: pl.r.Paused,
	}
	if wanted := WantedRevision(s, p); wanted != nil {
		report.Revision = wanted.Index
	}
	if good, found := pl.r.LastGood(); found {
		report.LastGood = &good
	}
	if hotfix := pl.r.Hotfix; hotfix != nil && now.Before(hotfix.Until) {
		report.Hotfix = hotfix
	}
	undone := pl.r.Rollback != nil && !pl.r.Rollback.Automatic
	if run := pl.shownRun(); run != nil && !undone && !pl.awaitsRun(&report) {
		pl.describeRun(&report, run)
	} else if report.Revision >= 0 {
		report.Stages = []StageReport{pl.describeRolling()}
	}
	report.Phase = pl.phase(&report)
	return report
}

// shownRun is the run that began last.
func (pl *plan) shownRun() (shown *state.Run) {
	for _, key := range pl.s.Rollouts.RunsOf[pl.id] {
		if run := pl.s.Rollouts.Runs[key]; run.Begun != 0 && run.PlacementUID == pl.p.UID && (shown == nil || run.Begun > shown.Begun) {
			shown = run
		}
	}
	return shown
}

func (pl *plan) awaitsRun(report *Report) bool {
	return strings.HasPrefix(report.Obstacle.Why, awaitsRun) || pl.r.Active == "" && pl.r.Rollback == nil && len(pl.openRuns()) > 0
}

func (pl *plan) phase(report *Report) Phase {
	failing := slices.ContainsFunc(report.Stages, func(st StageReport) bool { return st.Failed > 0 })
	active := pl.s.Rollouts.Runs[pl.r.Active]
	switch {
	case pl.p.Pending() || pl.p.SettingsPending() || len(pl.Events) > 0:
		return Progressing
	case report.Removal != nil:
		return Held
	case pl.r.Rollback != nil && (pl.obstacle.Why == "" || pl.onlyOffline):
		return RolledBack
	case pl.r.Rollback != nil:
		return RollingBack
	case pl.r.Paused != nil && report.Obstacle.Why != "" || active != nil && pl.stopped(active):
		return Paused
	case failing || pl.p.Invalid != "":
		return Stuck
	case pl.awaitsRun(report):
		return AwaitingRun
	case pl.obstacle.Why == "" || pl.onlyOffline:
		return Complete
	}
	return Progressing
}

func (pl *plan) describeRolling() StageReport {
	report := StageReport{State: "Updating"}
	for cluster, t := range pl.p.Targets {
		if !t.Scheduled() {
			continue
		}
		m := pl.member(cluster, pl.period())
		if want := pl.want(cluster, t); !t.Released() || t.Variant != want && (want != "" || pl.r.Rollback == nil) {
			m.Standing = stage.Waiting
		}
		report.count(m)
	}
	if report.Done+report.Offline == report.Total {
		report.State = "Completed"
	} else if pl.p.External() && pl.r.Rollback == nil {
		report.State = "Pending"
	}
	return report
}

func (report *StageReport) count(m stage.Member) {
	switch report.Total++; {
	case m.Offline:
		report.Offline++
	case m.Standing == stage.Done:
		report.Done++
	case m.Standing == stage.Busy:
		report.Updating++
	case m.Standing == stage.Failed:
		report.Failed++
	}
}

func (pl *plan) describeRun(report *Report, run *state.Run) {
	report.Run, report.Revision = run.Key.Name(), run.Revision
	for _, cluster := range state.SortedKeys(run.Members) {
		if run.Members[cluster].Stage == events.NoStage {
			report.LeftOut = append(report.LeftOut, cluster)
		}
	}
	for i, clusters := range StageClusters(pl.s, run) {
		spec, record := &run.Strategy.Stages[i], run.Progress.At(i)
		st := StageReport{Name: spec.Name, State: stageState(run, i)}
		if st.State == "Pending" && pl.starts(run, i) {
			st.State = "Updating"
		}
		if st.State == "Soaking" {
			st.SoakEnd = record.SoakEnd(Soak(spec))
		}
		for _, approval := range []stage.Approval{record.Before, record.After} {
			if approval.Given() {
				st.Approvals = append(st.Approvals, approval)
			}
		}
		if act, waived := run.Waived[i]; waived {
			st.Waived = &act
		}
		for _, cluster := range clusters {
			if t := pl.p.Targets[cluster]; t != nil {
				m := pl.member(cluster, runPeriod(run))
				if !t.Released() || t.Variant != run.Members[cluster].Variant {
					m.Standing = stage.Waiting
				}
				st.count(m)
			}
		}
		report.Stages = append(report.Stages, st)
	}
}

// starts reports whether the plan starts a stage, of which its obstacle then speaks already.
func (pl *plan) starts(run *state.Run, at int) bool {
	return slices.ContainsFunc(pl.Events, func(data events.Data) bool {
		advanced, ok := data.(*events.RunAdvanced)
		return ok && advanced.Run == run.Key && slices.ContainsFunc(advanced.Transitions, func(t events.StageTransition) bool {
			return t.Stage == at && t.Step == events.StageStarted
		})
	})
}

func stageState(run *state.Run, i int) string {
	spec, record := &run.Strategy.Stages[i], run.Progress.At(i)
	switch {
	case record.Skipped:
		return "Skipped"
	case !record.Completed.IsZero():
		return "Completed"
	case run.Result != "":
		return "Abandoned"
	case !record.Updated.IsZero() && Soak(spec) > 0 && record.Soaked.IsZero():
		return "Soaking"
	case run.Requests[run.RequestKey(state.Approvable{Stage: i, After: true})] != nil && !record.After.Given(),
		!record.Asked.IsZero() && !record.Before.Given():
		return "AwaitingApproval"
	case !record.Updated.IsZero():
		return "Gated"
	case !record.Started.IsZero():
		return "Updating"
	}
	return "Pending"
}
