package upgrade

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/upgrade/facts"
	"github.com/pennant-fleet/pennant/services/upgrade/sequence"
)

func init() {
	display.RegisterStatus(facts.SequenceKind, func(s *state.State, o *state.Object, _ display.Detail) pennant.SequenceStatus {
		return SequenceStatus(s, o)
	})
	display.RegisterStatus(facts.UpgradeKind, func(s *state.State, o *state.Object, detail display.Detail) pennant.RolloutStatus {
		u := facts.Of(s).ByName[o.Key.Name()]
		status := upgradeStatus(s, u)
		if detail == display.Full {
			status.Clusters = clusterStatuses(u)[:min(len(u.Clusters), display.MaxListedClusters)]
		}
		return status
	})
}

// SequenceStatus returns the status of a RolloutSequence.
func SequenceStatus(s *state.State, o *state.Object) (status pennant.SequenceStatus) {
	name := o.Key.Name()
	clusters := sequence.Clusters(s, facts.Sequence(s, name))
	supply, err := sequence.Supplied(s, clusters, pennant.ControlPlane)
	status = pennant.SequenceStatus{Clusters: int32(len(clusters)), Channel: supply.Channel, Version: supply.Version.String()}
	for _, u := range facts.Of(s).Active(name) {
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
	status.Conditions = append(display.SetAside(s, o), display.Condition(pennant.SequenceReady, ready, reason, message, o.Generation, o.Time))
	return status
}

// upgradeStatus returns the status of a Rollout, without its list of clusters.
func upgradeStatus(s *state.State, u *facts.Upgrade) pennant.RolloutStatus {
	status := pennant.RolloutStatus{State: u.End, Message: u.Message, UpdateTime: metav1.NewTime(u.Updated)}
	switch {
	case u.End != "":
	case facts.UpgradeSpec(s, u).Paused:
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
		display.Condition(pennant.RolloutCompleted, completed, cmp.Or(reason, "Unfinished"), u.Message, generation, display.Later(u.Created, u.Ended)),
	}
	return status
}

func upgradeStage(u *facts.Upgrade, i int) pennant.UpgradeStageStatus {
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
	case u.End == pennant.Cancelled:
		status.State = pennant.Cancelled
	case record.Forced:
		status.State = pennant.ForcedSoaking
	case !record.Updated.IsZero():
		status.State = pennant.Soaking
	case !record.Started.IsZero():
		status.State = pennant.Running
	}
	return status
}

// States lists the states of a cluster in an upgrade, from the most troubled.
var States = []pennant.UpgradeState{pennant.Failed, pennant.Ineligible, pennant.Running, pennant.Pending, pennant.Succeeded}

// clusterStatuses lists a Rollout's clusters, troubled ones first.
func clusterStatuses(u *facts.Upgrade) (list []pennant.UpgradeClusterStatus) {
	for name, c := range u.Clusters {
		reason := c.Reason
		if u.End == pennant.Cancelled && c.State == pennant.Pending {
			reason = "the upgrade was cancelled before its turn" // What it waited for no longer matters.
		}
		list = append(list, pennant.UpgradeClusterStatus{
			Name: name, Stage: int32(c.Stage + 1), State: c.State, Reason: reason,
			Operation: int64(c.Operation), Attempts: int32(c.Attempts), UpdateTime: metav1.NewTime(c.Updated),
		})
	}
	slices.SortFunc(list, func(a, b pennant.UpgradeClusterStatus) int {
		return cmp.Or(slices.Index(States, a.State)-slices.Index(States, b.State), cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Name, b.Name))
	})
	return list
}
