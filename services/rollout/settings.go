package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// takeSettings acts on new settings. What lets an agent write less goes to every
// cluster at once. For the rest each cluster keeps interim settings, until a
// release that has passed the gates reaches it. It returns what the rollout waits for.
func (rd *round) takeSettings() string {
	wanted := rd.p.WantedSettings()
	var interim interimGroups
	for cluster, t := range rd.p.Targets {
		if t.Released() {
			interim.add(cluster, restrict(*rd.p.SettingsOf(t), wanted), wanted)
		}
	}
	released := &events.Released{PlacementRef: rd.p.Ref(), Settings: wanted}
	if rd.s.Features.Level() > 1 {
		released.Interim = interim.sorted()
	} else if len(interim) > 0 {
		if why := rd.settingsBarrierAtLevel1(interim.sorted()[0].Clusters); why != "" {
			return "the new applyStrategy lets agents write more, so it is held: " + why
		}
	}
	rd.emit(released)
	return "the hub is working out the latest change"
}

// settingsBarrierAtLevel1 says what holds settings that can only go to all their
// clusters together. A hotfix lets them go.
func (rd *round) settingsBarrierAtLevel1(clusters []string) string {
	if rd.r.Paused != nil {
		return rd.paused().Why
	}
	if hotfix := rd.r.Hotfix; hotfix != nil && rd.now.Before(hotfix.Until) && !hotfix.Time.Before(rd.p.Written) {
		return ""
	}
	var limit *intstr.IntOrString
	if spec := rd.p.Spec.Strategy.RollingUpdate; spec != nil {
		limit = spec.MaxUnavailable
	}
	if rd.p.External() || len(clusters) > scaled(limit, len(clusters)) {
		return fmt.Sprintf("to roll it out, run pennant version raise-level 2; to send it to all clusters at once, pennant rollout hotfix %s", rd.id)
	}
	for _, cluster := range clusters {
		if closed := rd.closed(cluster); closed.Why != "" {
			rd.wakeBy(closed.Until)
			return cluster + " is " + closed.Why
		}
	}
	return ""
}

// overwrites reports whether a rolling release of a variant would change what a
// cluster runs and the placement has not applied so far. The cluster then counts as
// serving, whatever it reports, so that the release keeps to the budget.
func (rd *round) overwrites(cluster string, variant events.Digest) bool {
	t, back := rd.p.Targets[cluster], rd.r.Rollback
	switch {
	case !t.Released():
		return rd.s.Deferred(rd.id, cluster)
	case rd.p.External() || back != nil && variant != t.Variant:
		return false
	case t.Interim != nil:
		// A rollback also stops the settings that were on their way.
		return back == nil || rd.p.Written.After(back.Time)
	}
	return t.AwaitsAdoption()
}

// settingsOfRun returns the settings that a run gives a cluster. They never let it
// write more than what the run began with, which is what its approvers saw.
func (rd *round) settingsOfRun(run *facts.Run, t *state.Target) *events.Settings {
	approved := cmp.Or(run.Settings, rd.p.SettingsOf(t), new(rd.p.WantedSettings()))
	return new(restrict(*approved, rd.p.WantedSettings()))
}

// hasRun reports whether a cluster has been sent all that a run brings it.
func (rd *round) hasRun(run *facts.Run, cluster string) bool {
	t, member := rd.p.Targets[cluster], run.Members[cluster]
	if !t.Released() || t.Variant != member.Variant || t.AwaitsAdoption() {
		return false
	}
	// A run that has ended does not bring back settings that were taken away since.
	return t.Interim == nil || run.Result != "" && member.Started != 0 || !WritesMore(*t.Interim, *rd.settingsOfRun(run, t))
}

// interimGroups collects the clusters that get other settings than the wanted ones.
type interimGroups map[events.Digest]*events.InterimSettings

func (groups *interimGroups) add(cluster string, settings, wanted events.Settings) {
	if state.SameSettings(settings, wanted) {
		return
	}
	sum := settings.Sum()
	if (*groups)[sum] == nil {
		state.Put(groups, sum, &events.InterimSettings{Settings: settings})
	}
	(*groups)[sum].Clusters = append((*groups)[sum].Clusters, cluster)
}

func (groups interimGroups) sorted() (list []events.InterimSettings) {
	for _, sum := range state.SortedKeys(groups) {
		slices.Sort(groups[sum].Clusters)
		list = append(list, *groups[sum])
	}
	return list
}
