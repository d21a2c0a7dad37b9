package status

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/upgrade/sequence"
)

const listedUpgradeClusters = 100

func init() {
	register(state.SequenceKind, func(s *state.State, o *state.Object, _ Detail) pennant.SequenceStatus { return Sequence(s, o) })
	register(state.UpgradeKind, func(s *state.State, o *state.Object, detail Detail) pennant.RolloutStatus {
		u := s.Upgrades.Rollouts[o.Key.Name()]
		status := Upgrade(s, u)
		if detail == Full {
			status.Clusters = UpgradeClusters(u)[:min(len(u.Clusters), listedUpgradeClusters)]
		}
		return status
	})
}

// Sequence returns the status of a RolloutSequence.
func Sequence(s *state.State, o *state.Object) (status pennant.SequenceStatus) {
	name := o.Key.Name()
	clusters := sequence.Clusters(s, s.Sequence(name))
	supply, err := sequence.Supplied(s, clusters, pennant.ControlPlane)
	status = pennant.SequenceStatus{Clusters: int32(len(clusters)), Channel: supply.Channel, Version: supply.Version.String()}
	for _, u := range s.Upgrades.Active(name) {
		status.ActiveRollouts = append(status.ActiveRollouts, u.Rollout)
	}
	ready, reason, message := metav1.ConditionTrue, "Following", "follows the channel "+supply.Channel
	if contested := sequence.Contested(s, name); contested != nil {
		ready, reason, message = metav1.ConditionFalse, "FleetContested", contested.Error()
	} else if err != nil {
		ready, reason, message = metav1.ConditionFalse, "ChannelMissing", err.Error()
	} else if supply.Channel == "" {
		reason, message = "NoChannel", "no channel supplies a version; see pennant upgrade start"
	}
	status.Conditions = []metav1.Condition{condition(pennant.SequenceReady, ready, reason, message, o.Generation, o.Time)}
	return status
}

// Upgrade returns the status of a Rollout, without its list of clusters.
func Upgrade(s *state.State, u *state.Upgrade) pennant.RolloutStatus {
	status := pennant.RolloutStatus{State: u.End, Message: u.Message, UpdateTime: metav1.NewTime(u.Updated)}
	switch {
	case u.End != "":
	case s.UpgradeSpec(u).Paused:
		status.State = pennant.Paused
	case len(u.Progress) == 0:
		status.State = pennant.Pending
	default:
		status.State = pennant.Running
	}
	if at := u.Progress.Current(); at < len(u.Soaks) {
		status.Stage = int32(at + 1)
	}
	for i := range u.Soaks {
		status.Stages = append(status.Stages, upgradeStage(u, i))
	}
	for _, c := range u.Clusters {
		status.Stages[c.Stage].Clusters[c.State]++
	}
	completed, reason := metav1.ConditionFalse, map[pennant.UpgradeState]string{pennant.Completed: "Completed", pennant.Cancelled: "Cancelled"}[u.End]
	if u.End == pennant.Completed {
		completed = metav1.ConditionTrue
	}
	generation := s.Objects[events.UpgradeKey(u.Rollout)].Generation
	status.Conditions = []metav1.Condition{
		condition(pennant.RolloutCompleted, completed, cmp.Or(reason, "Unfinished"), u.Message, generation, later(u.Created, u.Ended)),
	}
	return status
}

func upgradeStage(u *state.Upgrade, i int) pennant.UpgradeStageStatus {
	record := u.Progress.At(i)
	var soakEnd time.Time
	if record.Completed.IsZero() && u.End == "" {
		soakEnd = record.SoakEnd(sequence.Length(u.Soaks[i], 0))
	}
	status := pennant.UpgradeStageStatus{
		Number: int32(i + 1), State: pennant.Pending, SoakDuration: u.Soaks[i], Clusters: map[pennant.UpgradeState]int32{},
		StartTime: metav1.NewTime(record.Started), EndTime: metav1.NewTime(record.Completed),
		SoakStartTime: metav1.NewTime(record.Updated), SoakEndTime: metav1.NewTime(soakEnd),
	}
	switch {
	case !record.Completed.IsZero():
		status.State = pennant.Completed
	case record.Forced:
		status.State = pennant.ForcedSoaking
	case !record.Updated.IsZero():
		status.State = pennant.Soaking
	case !record.Started.IsZero():
		status.State = pennant.Running
	}
	return status
}

// UpgradeStates lists those of a cluster, from the most troubled.
var UpgradeStates = []pennant.UpgradeState{pennant.Failed, pennant.Ineligible, pennant.Running, pennant.Pending, pennant.Succeeded}

// UpgradeClusters lists a Rollout's clusters, troubled ones first.
func UpgradeClusters(u *state.Upgrade) (list []pennant.UpgradeClusterStatus) {
	for name, c := range u.Clusters {
		list = append(list, pennant.UpgradeClusterStatus{
			Name: name, Stage: int32(c.Stage + 1), State: c.State, Reason: c.Reason,
			Operation: int64(c.Operation), Attempts: int32(c.Attempts), UpdateTime: metav1.NewTime(c.Updated),
		})
	}
	slices.SortFunc(list, func(a, b pennant.UpgradeClusterStatus) int {
		return cmp.Or(slices.Index(UpgradeStates, a.State)-slices.Index(UpgradeStates, b.State), cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Name, b.Name))
	})
	return list
}
