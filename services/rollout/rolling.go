package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

var defaultBudget = intstr.FromString("25%")

// scaled rounds a percentage up. Admission has checked the form.
func scaled(limit *intstr.IntOrString, of int) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(limit, defaultBudget), of, true)
	return n
}

// survey sorts a placement's clusters by what a rolling update has to do with them.
type survey struct {
	*round
	spec  placement.RollingUpdate
	waits waits
	// scheduled counts the clusters wanted, and holding those that count against the surge.
	scheduled, holding int
	// These clusters can be changed now if the budget allows. fresh have nothing yet.
	// stale serve another variant. unproven also do, but have not been available for long
	// enough to be trusted. leaving still serve, though the scheduler has dropped them.
	fresh, stale, unproven, leaving []string
	// impaired could go too, and are unavailable on what they have. suspects counts
	// clusters by the aim of the newest content that may have harmed them, and
	// changes remembers the objects in which two variants differ.
	impaired []string
	suspects map[uint64]int
	changes  map[[2]events.Digest][]events.Key
	// silent went offline before they reported on their update.
	silent []string
	// down holds the clusters that use the budget.
	down []stage.Member
	// absent counts scheduled clusters that do not serve and cannot be made to now.
	absent int
	// lingering counts clusters that the scheduler has dropped, and that must go on
	// serving for now.
	lingering int
	blocked   []stage.Member
	// offline clusters are out of date and unreachable. removing have yet to finish a
	// withdrawal.
	offline, removing []string
}

// roll moves clusters towards what they should have, within the budgets.
// Percentages are of the clusters that are scheduled, so a policy that cannot be
// met neither blocks the rollout nor widens it.
func (rd *round) roll() {
	v := &survey{round: rd, waits: rd.period()}
	if spec := rd.p.Spec.Strategy.RollingUpdate; spec != nil {
		v.spec = *spec
	}
	for cluster, t := range rd.p.Targets {
		if t.Scheduled() {
			v.sortScheduled(cluster, t)
		} else if t.Dropped != events.DropFailover && !rd.p.External() {
			v.sortDropped(cluster, t)
		}
	}
	for cluster, leftover := range rd.s.Leftovers[rd.id] {
		if rd.p.Targets[cluster] == nil && rd.s.Clusters[cluster].Reachable() && !leftover.Outcome.Lingering() {
			v.holding, v.removing = v.holding+1, append(v.removing, cluster)
		}
	}
	v.countSilent()
	v.spend()
	v.explain()
	if len(rd.withdrawals) > 0 {
		rd.wait(because("withdrawing from %s", some(rd.withdrawals)))
	}
	if !rd.p.External() {
		rd.finishFailovers(len(v.down) + len(v.impaired) + len(v.fresh) + v.absent)
	}
}

func (v *survey) sortScheduled(cluster string, t *state.Target) {
	v.scheduled++
	if t.Released() {
		v.holding++
	}
	want := v.want(cluster, t)
	overwrites := want != "" && v.overwrites(cluster, want)
	behind := want != "" && want != t.Variant || overwrites
	if !v.s.Clusters[cluster].Reachable() {
		if !behind && v.cutOff(cluster, t) {
			return
		}
		// A cluster that has never been available uses no budget, and does not count as a
		// replacement for another.
		if !t.Up() {
			v.absent++
		}
		if behind || want != "" && !t.Up() {
			v.offline = append(v.offline, cluster)
		}
		return
	}
	var barrier stage.Obstacle
	if want == "" && !v.p.External() {
		barrier = because("its overrides fail: %s", WantedRevision(v.s, v.p).Failures[cluster])
	} else if behind {
		barrier = v.releaseBarrier(cluster, want)
	}
	if barrier.Why != "" {
		v.block(cluster, barrier)
	}
	m, moves := v.member(cluster, v.waits), behind && barrier.Why == ""
	// A cluster that is held back on older content must not keep a fix from the others.
	if t.Released() && (moves || t.Variant == want) {
		v.suspect(cluster, t)
	}
	switch {
	case overwrites && moves && m.State != stage.Done:
		// Whatever it reports, it runs something that the release would replace.
		v.unproven = append(v.unproven, cluster)
	case !t.Released() && moves:
		v.fresh = append(v.fresh, cluster)
	case !t.Released():
		v.absent++
	case moves && m.State == stage.Done:
		v.stale = append(v.stale, cluster)
	case moves && v.serving(t):
		v.unproven = append(v.unproven, cluster)
	case moves:
		v.impaired = append(v.impaired, cluster)
	case m.State != stage.Done && !t.AwaitsAdoption():
		v.down = append(v.down, m)
	}
}

func (v *survey) sortDropped(cluster string, t *state.Target) {
	reachable, barrier := v.s.Clusters[cluster].Reachable(), v.removalBarrier(cluster)
	if reachable {
		v.holding++
	}
	switch serves := reachable && v.serving(t); {
	case barrier.Why != "":
		v.block(cluster, barrier)
		if serves {
			v.lingering++
		}
	case serves:
		v.leaving = append(v.leaving, cluster)
	default:
		v.withdrawals = append(v.withdrawals, cluster)
	}
}

func (v *survey) block(cluster string, barrier stage.Obstacle) {
	v.blocked = append(v.blocked, stage.Member{Name: cluster, Why: barrier.Why, Until: barrier.Until})
	v.wakeBy(barrier.Until)
}

// spend leaves in the survey's lists the clusters that the budgets hold back.
func (v *survey) spend() {
	limit := scaled(v.spec.MaxUnavailable, v.scheduled)
	v.mend(limit)
	unavailable := len(v.down) + len(v.impaired)
	// A cluster that is about to be removed stands in for a new one that is not ready. It
	// does not raise how many of the remaining clusters may be updated at once.
	spare := limit + len(v.leaving) + v.lingering - unavailable - len(v.fresh)
	removed := take(&v.leaving, spare-v.absent)
	v.withdrawals = append(v.withdrawals, removed...)

	// An unproven cluster goes first, since it is not known to be up either.
	budget := min(limit-unavailable, spare-len(removed))
	updated := take(&v.unproven, budget)
	updated = slices.Concat(updated, take(&v.stale, budget-len(updated)))
	surge := v.scheduled + scaled(v.spec.MaxSurge, v.scheduled) - v.holding
	// Clusters whose replicas are needed leave only after a new one has come, so one at a time always may.
	arriving := func(m stage.Member) bool { return v.r.HealthOn(m.Name).Unheard }
	if len(v.needed) > 0 && len(v.withdrawals)+len(v.removing) == 0 && !slices.ContainsFunc(v.down, arriving) {
		surge = max(surge, 1)
	}
	added := take(&v.fresh, surge)
	for _, cluster := range slices.Concat(updated, added) {
		v.release(cluster, v.want(cluster, v.p.Targets[cluster]))
		v.down = append(v.down, stage.Member{Name: cluster, State: stage.Busy})
	}
}

// take removes and returns the first n clusters by name.
func take(clusters *[]string, n int) (taken []string) {
	if n <= 0 {
		return nil
	}
	slices.Sort(*clusters)
	n = min(n, len(*clusters))
	taken, *clusters = (*clusters)[:n], (*clusters)[n:]
	return taken
}

// finishFailovers withdraws from replaced clusters, but keeps one for each
// scheduled cluster that does not serve yet. Under staged runs that goes for a rebalance too.
func (rd *round) finishFailovers(unready int) {
	var replaced []string
	for cluster, t := range rd.p.Targets {
		if t.Dropped != events.DropFailover && (t.Dropped != events.DropRebalance || !rd.p.External()) {
			continue
		}
		if barrier := rd.removalBarrier(cluster); barrier.Why == "" {
			replaced = append(replaced, cluster)
		} else {
			rd.wakeBy(barrier.Until)
		}
	}
	rd.withdrawals = append(rd.withdrawals, take(&replaced, len(replaced)-unready)...)
}

// want returns the variant that a cluster should have, or none to leave it alone.
func (rd *round) want(cluster string, t *state.Target) events.Digest {
	back := rd.r.Rollback
	switch {
	case back == nil:
		return rd.p.Newest().Rendered[cluster]
	case rd.p.External() && (!t.Released() || rd.r.Updated[cluster] == nil):
		return ""
	case rd.r.ReturnsToGood() && t.Released():
		if update := rd.r.Updated[cluster]; update != nil && update.Before != "" {
			return update.Before
		}
		if rd.p.Variants[t.Variant].Revision == back.To {
			return t.Variant
		}
	}
	if last := facts.Of(rd.s).Runs[rd.r.Last]; tenancy.StagedOnly(rd.s, rd.p) && (last == nil || last.OverridesChanged != rd.p.OverridesChanged) {
		return "" // The present overrides have passed no gate.
	}
	return rd.p.Revision(back.To).Rendered[cluster]
}
