package rollout

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
)

var defaultBudget = intstr.FromString("25%")

// scaled rounds a percentage up. Admission has checked the form.
func scaled(limit *intstr.IntOrString, of int) int {
	n, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(limit, defaultBudget), of, true)
	return n
}

// survey sorts a placement's clusters by what a rolling update has to do with them.
type survey struct {
	*plan
	spec   placement.RollingUpdate
	period time.Duration
	// scheduled counts the clusters wanted, and holding those that count against the surge.
	scheduled, holding int
	// Each of these can go now, budget allowing. fresh have had nothing; stale
	// serve something else, and unproven too, without having been trusted yet;
	// leaving serve but were let go.
	fresh, stale, unproven, leaving []string
	// down holds the reachable clusters that are unavailable on what they should have.
	down []stage.Member
	// absent counts scheduled clusters that do not serve and cannot be made to now.
	absent int
	// lingering counts serving clusters that were let go and have to stay.
	lingering int
	blocked   []stage.Member
	// offline are behind and away; removing have yet to finish a withdrawal.
	offline, removing []string
}

// roll moves clusters towards what they should have, within the budgets.
// Percentages are of the clusters that are scheduled, so a policy that cannot be
// met neither blocks the rollout nor widens it.
func (pl *plan) roll() {
	v := &survey{plan: pl, period: pl.period()}
	if spec := pl.p.Spec.Strategy.RollingUpdate; spec != nil {
		v.spec = *spec
	}
	for cluster, t := range pl.p.Targets {
		if t.Scheduled() {
			v.sortScheduled(cluster, t)
		} else if t.Dropped != events.DropFailover && !pl.p.External() {
			v.sortDropped(cluster, t)
		}
	}
	for cluster, leftover := range pl.s.Leftovers[pl.id] {
		if pl.p.Targets[cluster] == nil && pl.s.Clusters[cluster].Reachable() && !leftover.Outcome.Lingering() {
			v.holding, v.removing = v.holding+1, append(v.removing, cluster)
		}
	}
	v.spend()
	v.explain()
	if len(pl.withdrawals) > 0 {
		pl.wait(because("withdrawing from %s", some(pl.withdrawals)))
	}
	if !pl.p.External() {
		pl.finishFailovers(len(v.down) + len(v.fresh) + v.absent)
	}
}

// period is how long objects whose health cannot be told count as unavailable.
func (pl *plan) period() time.Duration {
	if run := pl.s.Rollouts.Runs[pl.r.Last]; run != nil {
		return runPeriod(run)
	}
	if spec := pl.p.Spec.Strategy.RollingUpdate; spec != nil && spec.UnavailablePeriodSeconds != nil {
		return time.Duration(*spec.UnavailablePeriodSeconds) * time.Second
	}
	return time.Minute
}

func (v *survey) sortScheduled(cluster string, t *state.Target) {
	if v.scheduled++; t.Released() {
		v.holding++
	}
	want := v.want(cluster, t)
	if !v.s.Clusters[cluster].Reachable() {
		// It uses no budget, but until it has served it replaces no other.
		if !t.Up() {
			v.absent++
		}
		if want != "" && (want != t.Variant || !t.Up()) {
			v.offline = append(v.offline, cluster)
		}
		return
	}
	var barrier stage.Obstacle
	if want == "" && !v.p.External() {
		barrier = because("its overrides fail: %s", WantedRevision(v.s, v.p).Failures[cluster])
	} else if want != "" && want != t.Variant {
		barrier = v.releaseBarrier(cluster, want)
	}
	if barrier.Why != "" {
		v.block(cluster, barrier)
	}
	m, moves := v.member(cluster, v.period), want != "" && want != t.Variant && barrier.Why == ""
	switch {
	case !t.Released() && moves:
		v.fresh = append(v.fresh, cluster)
	case !t.Released():
		v.absent++
	case moves && m.Standing == stage.Done:
		v.stale = append(v.stale, cluster)
	case moves && v.serving(t):
		v.unproven = append(v.unproven, cluster)
	case moves:
		// It is down already, so the fix costs nothing.
		v.release(cluster, want)
		v.down = append(v.down, stage.Member{Name: cluster, Standing: stage.Busy})
	case m.Standing != stage.Done:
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
		if v.block(cluster, barrier); serves {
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
	// Clusters on their way out make up for new ones that are not ready, but do
	// not let a revision reach more of those that stay.
	spare := limit + len(v.leaving) + v.lingering - len(v.down) - len(v.fresh)
	removed := take(&v.leaving, spare-v.absent)
	v.withdrawals = append(v.withdrawals, removed...)

	// An unproven cluster goes first, since it is not known to be up either.
	budget := min(limit-len(v.down), spare-len(removed))
	updated := take(&v.unproven, budget)
	updated = slices.Concat(updated, take(&v.stale, budget-len(updated)))
	added := take(&v.fresh, v.scheduled+scaled(v.spec.MaxSurge, v.scheduled)-v.holding)
	for _, cluster := range slices.Concat(updated, added) {
		v.release(cluster, v.want(cluster, v.p.Targets[cluster]))
		v.down = append(v.down, stage.Member{Name: cluster, Standing: stage.Busy})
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
// scheduled cluster that does not serve yet.
func (pl *plan) finishFailovers(unready int) {
	var replaced []string
	for cluster, t := range pl.p.Targets {
		if t.Dropped != events.DropFailover {
			continue
		}
		if barrier := pl.removalBarrier(cluster); barrier.Why == "" {
			replaced = append(replaced, cluster)
		} else {
			pl.wakeBy(barrier.Until)
		}
	}
	pl.withdrawals = append(pl.withdrawals, take(&replaced, len(replaced)-unready)...)
}

// want returns the variant that a cluster should have, or none to leave it alone.
func (pl *plan) want(cluster string, t *state.Target) events.Digest {
	back := pl.r.Rollback
	switch {
	case back == nil:
		return pl.p.Newest().Rendered[cluster]
	case pl.p.External() && (!t.Released() || pl.r.Updated[cluster] == nil):
		return ""
	case pl.r.ReturnsToGood() && t.Released():
		if update := pl.r.Updated[cluster]; update != nil && update.Before != "" {
			return update.Before
		}
		if pl.p.Variants[t.Variant].Revision == back.To {
			return t.Variant
		}
	}
	return pl.p.Revision(back.To).Rendered[cluster]
}
