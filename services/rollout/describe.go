package rollout

import (
	"slices"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// Describe reports on a placement's rollout.
func Describe(s *state.State, p *state.Placement, now time.Time) Report {
	rd := newRound(s, p.ID, now)
	report := Report{
		Placement: p.ID, Revision: -1, Newest: -1, Edition: rd.r.Edition, Obstacle: rd.summary(),
		Approvals: PendingApprovals(s, p), Removal: HeldRemoval(s, p), Rollback: rd.r.Rollback, Paused: rd.r.Paused,
	}
	if wanted := WantedRevision(s, p); wanted != nil {
		report.Revision, report.Newest = wanted.Index, p.Newest().Index
		if target, err := newUndoing(s, p).target(); err == nil {
			report.UndoTo = &target
		}
	}
	if report.Removal != nil {
		if loss := rd.theBrake().worstLoss(s); loss != nil {
			report.Removes = loss.keys
		}
	}
	if good, found := rd.r.LastGood(); found {
		report.LastGood = &good
	}
	if hotfix := rd.r.Hotfix; hotfix != nil && now.Before(hotfix.Until) {
		report.Hotfix = hotfix
	}
	undone := rd.r.Rollback != nil && !rd.r.Rollback.Automatic
	if run := rd.shownRun(); run != nil && !undone && !rd.awaitsRun(&report) {
		rd.describeRun(&report, run)
	} else if report.Revision >= 0 {
		report.Stages = []StageReport{rd.describeRolling()}
	}
	report.Phase = rd.phase(&report)
	if report.Phase != Complete && report.Phase != RolledBack && len(s.OfKind(window.Kind)) > 0 {
		report.Closed = rd.firstClosed()
	}
	return report
}

func (rd *round) firstClosed() stage.Obstacle {
	for _, cluster := range state.SortedKeys(rd.p.Targets) {
		if closed := rd.window(cluster); closed.Why != "" {
			return closed
		}
	}
	return stage.Obstacle{}
}

// shownRun is the run that began last.
func (rd *round) shownRun() (shown *facts.Run) {
	for _, key := range facts.Of(rd.s).RunsOf[rd.id] {
		if run := facts.Of(rd.s).Runs[key]; run.Begun != 0 && run.PlacementUID == rd.p.UID && (shown == nil || run.Begun > shown.Begun) {
			shown = run
		}
	}
	return shown
}

func (rd *round) awaitsRun(report *Report) bool {
	return strings.HasPrefix(report.Obstacle.Why, awaitsRun) || strings.HasPrefix(report.Obstacle.Why, noRun) ||
		rd.r.Active == "" && rd.r.Rollback == nil && len(rd.openRuns()) > 0
}

func (rd *round) phase(report *Report) Phase {
	failing := slices.ContainsFunc(report.Stages, func(st StageReport) bool { return st.Failed > 0 })
	active := facts.Of(rd.s).Runs[rd.r.Active]
	switch {
	case rd.p.Pending() || rd.p.SettingsPending() || len(rd.Events) > 0:
		return Progressing
	case report.Removal != nil:
		return Held
	case rd.r.Rollback != nil && (rd.obstacle.Why == "" || rd.onlyOffline):
		return RolledBack
	case rd.r.Rollback != nil:
		return RollingBack
	case rd.r.Paused != nil && report.Obstacle.Why != "" || active != nil && rd.stopped(active):
		return Paused
	case failing || rd.p.Invalid != "":
		return Stuck
	case rd.awaitsRun(report):
		return AwaitingRun
	case rd.awaitedSharers().Why != "":
		return Progressing
	case rd.obstacle.Why == "" || rd.onlyOffline:
		return Complete
	}
	return Progressing
}

func (rd *round) describeRolling() StageReport {
	report := StageReport{State: "Updating"}
	for cluster, t := range rd.p.Targets {
		if !t.Scheduled() {
			continue
		}
		m := rd.member(cluster, rd.period())
		if want := rd.want(cluster, t); !t.Released() || t.Variant != want && (want != "" || rd.r.Rollback == nil) || t.Interim != nil || t.AwaitsAdoption() {
			m.State = stage.Waiting
		}
		report.count(m)
	}
	if report.Done+report.Offline == report.Total {
		report.State = "Completed"
	} else if rd.p.External() && rd.r.Rollback == nil {
		report.State = "Pending"
	}
	return report
}

func (report *StageReport) count(m stage.Member) {
	report.Total++
	switch {
	case m.Offline:
		report.Offline++
	case m.State == stage.Done:
		report.Done++
	case m.State == stage.Busy:
		report.Updating++
	case m.State == stage.Failed:
		report.Failed++
	}
}

func (rd *round) describeRun(report *Report, run *facts.Run) {
	report.Run, report.Revision = run.Key.Name(), run.Revision
	for _, cluster := range state.SortedKeys(run.Members) {
		if run.Members[cluster].Stage == events.NoStage {
			report.LeftOut = append(report.LeftOut, cluster)
		}
	}
	for i, clusters := range StageClusters(rd.s, run) {
		spec, record := &run.Strategy.Stages[i], run.Progress.At(i)
		st := StageReport{Name: spec.Name, State: stageState(run, i)}
		if st.State == "Pending" && rd.starts(run, i) {
			st.State = "Updating"
		}
		if st.State == "Soaking" {
			st.SoakEnd = record.SoakEnd(Soak(spec))
			for _, cluster := range clusters {
				if t := rd.p.Targets[cluster]; t != nil && rd.s.Clusters[cluster].Reachable() && !st.SoakEnd.IsZero() {
					st.SoakEnd = later(st.SoakEnd, t.Since.Add(Soak(spec)))
				}
			}
		}
		for _, approval := range []stage.Approval{record.Before, record.After} {
			if approval.Given() {
				st.Approvals = append(st.Approvals, approval)
			}
		}
		if act, waived := run.Waived[i]; waived {
			st.State, st.Waived = "Skipped", &act
		}
		for _, cluster := range clusters {
			if t := rd.p.Targets[cluster]; t != nil {
				m := rd.member(cluster, runPeriod(run))
				if !rd.hasRun(run, cluster) {
					m.State = stage.Waiting
				}
				st.count(m)
			}
		}
		report.Stages = append(report.Stages, st)
	}
}

// starts reports whether the round starts a stage, of which its obstacle then speaks already.
func (rd *round) starts(run *facts.Run, at int) bool {
	return slices.ContainsFunc(rd.Events, func(data events.Data) bool {
		advanced, ok := data.(*events.RunAdvanced)
		return ok && advanced.Run == run.Key && slices.ContainsFunc(advanced.Transitions, func(t events.StageTransition) bool {
			return t.Stage == at && t.Step == events.StageStarted
		})
	})
}

func stageState(run *facts.Run, i int) string {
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
	case run.Requests[run.RequestKey(facts.Approvable{Stage: i, After: true})] != nil && !record.After.Given(),
		!record.Asked.IsZero() && !record.Before.Given():
		return "AwaitingApproval"
	case !record.Updated.IsZero():
		return "Gated"
	case !record.Started.IsZero():
		return "Updating"
	}
	return "Pending"
}
