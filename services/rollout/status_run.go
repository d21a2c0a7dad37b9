package rollout

import (
	"cmp"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

func init() {
	for _, kind := range []string{placement.KindStagedRun, placement.ScopedKind(placement.KindStagedRun, "")} {
		display.RegisterStatus(kind+"."+placement.Group, runStatus)
	}
}

// runView renders one run.
type runView struct {
	*facts.Run
	s *state.State
	// p is nil if the run's placement is gone.
	p          *state.Placement
	generation int64
	// obstacle is what a run that has not ended waits for.
	obstacle string
	stopped  bool
}

func runStatus(s *state.State, o *state.Object, detail display.Detail) placement.RunStatus {
	v := &runView{Run: facts.Of(s).Runs[o.Key], s: s, generation: o.Generation}
	if p := s.Placements[v.Placement]; p != nil && p.UID == v.PlacementUID {
		v.p = p
	}
	if v.Result == "" {
		v.obstacle = RunObstacle(s, v.Run, s.Time).String()
		v.stopped = facts.RunSpec(s, v.Run).State == placement.StateStop || facts.Of(s).For(v.Placement).Paused != nil
	}
	status := placement.RunStatus{Conditions: v.conditions()}
	if v.Strategy == nil {
		return status
	}
	status.PolicySnapshotIndexUsed, status.PolicyObservedClusterCount = strconv.Itoa(v.Policy.Index), v.Policy.Wanted
	status.ResourceSnapshotIndexUsed = strconv.Itoa(v.Revision)
	if detail == display.Brief {
		return status
	}
	status.AppliedStrategy, status.StagedUpdateStrategySnapshot, status.FleetChanges = &v.Apply, v.Strategy, v.Changes
	for i, clusters := range StageClusters(s, v.Run) {
		status.StagesStatus = append(status.StagesStatus, v.stage(i, clusters))
	}
	status.DeletionStageStatus = v.deletionStage()
	return status
}

func (v *runView) is(kind string, status metav1.ConditionStatus, reason, message string, at time.Time) metav1.Condition {
	return display.Condition(kind, status, reason, message, v.generation, at)
}

func (v *runView) conditions() []metav1.Condition {
	switch {
	case v.Strategy == nil && v.Result != "":
		return []metav1.Condition{v.is("Initialized", metav1.ConditionFalse, "UpdateRunInitializedFailed", v.Message, v.Ended)}
	case v.Strategy == nil:
		return []metav1.Condition{v.is("Initialized", metav1.ConditionUnknown, "UpdateRunInitializing", v.obstacle, v.Created)}
	}
	list := []metav1.Condition{
		v.is("Initialized", metav1.ConditionTrue, "UpdateRunInitializedSuccessfully", "the run takes revision "+strconv.Itoa(v.Revision), v.Initialized),
	}
	switch {
	case v.Result == events.RunSucceeded:
		return append(list,
			v.is("Progressing", metav1.ConditionFalse, "UpdateRunSucceeded", "every stage is completed", v.Ended),
			v.is("Succeeded", metav1.ConditionTrue, "UpdateRunSucceeded", "every stage is completed", v.Ended))
	case v.Result != "":
		message := v.Message
		if v.Result == events.RunSuperseded {
			message = "superseded " + message
		}
		return append(list,
			v.is("Progressing", metav1.ConditionFalse, "UpdateRun"+string(v.Result), message, v.Ended),
			v.is("Succeeded", metav1.ConditionFalse, "UpdateRunFailed", message, v.Ended))
	case v.Begun == 0 && !v.stopped:
		return list
	}
	status, word := v.motion()
	if status == metav1.ConditionTrue {
		word = "Progressing"
	}
	if v.Stuck && !v.stopped {
		status, word = metav1.ConditionFalse, "Stuck"
	}
	return append(list, v.is("Progressing", status, "UpdateRun"+word, cmp.Or(v.obstacle, "the run is under way"), v.Moved))
}

// motion says whether the run's current stage is updating clusters, and if not,
// gives the last word of KubeFleet's reason.
func (v *runView) motion() (metav1.ConditionStatus, string) {
	at := v.Progress.Current()
	switch record := v.Progress.At(at); {
	case v.stopped && v.inFlight() && !v.Stuck:
		return metav1.ConditionUnknown, "Stopping"
	case v.stopped:
		return metav1.ConditionFalse, "Stopped"
	case !record.Updated.IsZero(), !record.Asked.IsZero() && record.Started.IsZero():
		return metav1.ConditionFalse, "Waiting"
	}
	return metav1.ConditionTrue, "Started"
}

func (v *runView) inFlight() bool {
	for cluster, member := range v.Members {
		if c := v.s.Clusters[cluster]; member.Started != 0 && member.Done == 0 && c != nil && c.Reachable() {
			return true
		}
	}
	return false
}
