package rollout

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	overridefacts "github.com/pennant-fleet/pennant/services/override/facts"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

func timeOrNil(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return &metav1.Time{Time: t}
}

func (v *runView) stage(i int, clusters []string) placement.StageStatus {
	spec, record := &v.Strategy.Stages[i], v.Progress.At(i)
	status := placement.StageStatus{
		StageName: spec.Name, ClusterCount: len(clusters), Clusters: []placement.RunClusterStatus{},
		StartTime: timeOrNil(record.Started), EndTime: timeOrNil(record.Completed), Conditions: v.stageConditions(i, record),
	}
	for _, cluster := range v.listed(clusters) {
		status.Clusters = append(status.Clusters, v.cluster(cluster))
	}
	for range spec.BeforeStageTasks {
		status.BeforeStageTaskStatus = append(status.BeforeStageTaskStatus, v.approvalTask(facts.Approvable{Stage: i}, record.Asked))
	}
	for _, task := range spec.AfterStageTasks {
		entry := placement.TaskStatus{Type: task.Type}
		if task.Type == placement.Approval {
			entry = v.approvalTask(facts.Approvable{Stage: i, After: true}, record.Updated)
		} else if !record.Soaked.IsZero() {
			entry.Conditions = []metav1.Condition{
				v.is("WaitTimeElapsed", metav1.ConditionTrue, "AfterStageTaskWaitTimeElapsed", "the stage was healthy for the whole wait", record.Soaked),
			}
		}
		status.AfterStageTaskStatus = append(status.AfterStageTaskStatus, entry)
	}
	for _, gate := range state.SortedKeys(record.Metrics) {
		reading := record.Metrics[gate]
		status.MetricGateStatus = append(status.MetricGateStatus,
			placement.MetricGateStatus{Name: gate, Verdict: string(reading.Verdict), Message: reading.Message, Since: metav1.NewTime(reading.Since)})
	}
	return status
}

// listed bounds a stage's list by starting at the first cluster that is not done.
func (v *runView) listed(clusters []string) []string {
	first := slices.IndexFunc(clusters, func(name string) bool { return v.Members[name].Done == 0 })
	first = max(0, min(first, len(clusters)-display.MaxListedClusters))
	return clusters[first:min(len(clusters), first+display.MaxListedClusters)]
}

func (v *runView) stageConditions(i int, record stage.Record) []metav1.Condition {
	ended := func(succeeded metav1.ConditionStatus, reason, message string, at time.Time) []metav1.Condition {
		return []metav1.Condition{v.is("Progressing", metav1.ConditionFalse, reason, message, at), v.is("Succeeded", succeeded, reason, message, at)}
	}
	act, waived := v.Waived[i]
	switch {
	case record.Skipped:
		return ended(metav1.ConditionTrue, "StageUpdatingSkippedNoClusters", "the stage had no clusters", record.Completed)
	case waived:
		return ended(metav1.ConditionTrue, "StageUpdatingSucceeded", "completed by hand by "+act.By+": "+act.Reason, record.Completed)
	case !record.Completed.IsZero():
		return ended(metav1.ConditionTrue, "StageUpdatingSucceeded", "the stage is completed", record.Completed)
	case record.Started.IsZero() && record.Asked.IsZero():
		return nil
	case v.Result != "":
		return ended(metav1.ConditionFalse, "StageUpdatingFailed", v.Message, v.Ended)
	}
	status, word := v.motion()
	return []metav1.Condition{v.is("Progressing", status, "StageUpdating"+word, cmp.Or(v.obstacle, "the stage is under way"), v.Moved)}
}

func (v *runView) approvalTask(gate facts.Approvable, asked time.Time) placement.TaskStatus {
	key := v.RequestKey(gate)
	task := placement.TaskStatus{Type: placement.Approval, ApprovalRequestName: key.Name()}
	if v.Requests[key] != nil {
		task.Conditions = append(task.Conditions,
			v.is("ApprovalRequestCreated", metav1.ConditionTrue, "StageTaskApprovalRequestCreated", "the request was made", asked))
	}
	if approval := v.Approval(key); approval.Given() {
		task.Conditions = append(task.Conditions,
			v.is("ApprovalRequestApproved", metav1.ConditionTrue, "StageTaskApprovalRequestApproved", "approved by "+approval.By, approval.Time))
	}
	return task
}

func (v *runView) cluster(name string) placement.RunClusterStatus {
	member, status := v.Members[name], placement.RunClusterStatus{ClusterName: name}
	if v.p != nil && v.p.Variants[member.Variant] != nil {
		status.ClusterResourceOverrideSnapshots, status.ResourceOverrideSnapshots = overridefacts.Snapshots(v.p.Variants[member.Variant])
	}
	if member.Started == 0 {
		return status
	}
	status.Conditions = []metav1.Condition{v.is("Started", metav1.ConditionTrue, "ClusterUpdatingStarted", "released", time.Unix(member.Started, 0))}
	if member.Done != 0 {
		status.Conditions = append(status.Conditions, v.is("Succeeded", metav1.ConditionTrue, "ClusterUpdatingSucceeded", "available", time.Unix(member.Done, 0)))
	} else if v.Result != "" && v.Result != events.RunSucceeded {
		status.Conditions = append(status.Conditions, v.is("Succeeded", metav1.ConditionFalse, "ClusterUpdatingFailed", "the run ended first", v.Ended))
	}
	return status
}

func (v *runView) deletionStage() *placement.StageStatus {
	at := len(v.Strategy.Stages)
	record := v.Progress.At(at)
	if v.Result == events.RunSucceeded {
		record.Started, record.Completed = cmp.Or(record.Started, v.Ended), v.Ended
	}
	clusters := slices.Clone(v.Removed)
	if v.p != nil && v.Result == "" {
		for name, t := range v.p.Targets {
			if !t.Scheduled() {
				clusters = append(clusters, name)
			}
		}
	}
	slices.Sort(clusters)
	clusters = slices.Compact(clusters)
	status := &placement.StageStatus{
		StageName: placement.DeleteStage, ClusterCount: len(clusters), Clusters: []placement.RunClusterStatus{},
		StartTime: timeOrNil(record.Started), EndTime: timeOrNil(record.Completed), Conditions: v.stageConditions(at, record),
	}
	for _, name := range clusters[:min(len(clusters), display.MaxListedClusters)] {
		entry := placement.RunClusterStatus{ClusterName: name}
		if slices.Contains(v.Removed, name) {
			when := cmp.Or(record.Started, v.Moved)
			entry.Conditions = append(entry.Conditions, v.is("Started", metav1.ConditionTrue, "ClusterUpdatingStarted", "withdrawn", when))
			if v.s.Leftovers[v.Placement][name] == nil {
				entry.Conditions = append(entry.Conditions, v.is("Succeeded", metav1.ConditionTrue, "ClusterUpdatingSucceeded", "removed", when))
			}
		}
		status.Clusters = append(status.Clusters, entry)
	}
	return status
}
