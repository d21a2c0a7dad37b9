package rollout

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/state"
)

func scaled(limit *intstr.IntOrString, of int) int {
	if limit == nil {
		limit = new(intstr.FromString("25%"))
	}
	n, _ := intstr.GetScaledValueFromIntOrPercent(limit, of, true) // the schema checks the form
	return n
}

func (pl *plan) roll() {
	var spec placement.RollingUpdate
	if pl.p.Spec.Strategy.RollingUpdate != nil {
		spec = *pl.p.Spec.Strategy.RollingUpdate
	}
	period := time.Minute
	if spec.UnavailablePeriodSeconds != nil {
		period = time.Duration(*spec.UnavailablePeriodSeconds) * time.Second
	}
	var fresh, stale, leaving, replaced []string
	scheduled, live, missing, surplus := 0, 0, 0, 0
	rendered := pl.p.Newest().Rendered
	for _, name := range state.SortedKeys(pl.p.Targets) {
		t, c := pl.p.Targets[name], pl.s.Clusters[name]
		up := t.Phase() == events.PhaseAvailable || t.Phase() == events.PhaseDiffReported
		resent := t.Released() && t.Outcome == nil && t.Release == pl.r.Resent
		if t.Scheduled() {
			scheduled++
		}
		if t.Released() && t.Dropped != events.DropFailover {
			live++
		}
		switch want := rendered[name]; {
		case c.Held:
		case t.Dropped == events.DropFailover:
			replaced = append(replaced, name)
		case !t.Scheduled() && (!c.Reachable() || !up && !resent):
			pl.withdrawals = append(pl.withdrawals, name)
		case !t.Scheduled():
			leaving, surplus = append(leaving, name), surplus+1
		case !c.Reachable():
		case want == "" || want == t.Variant:
			if ready := t.Since.Add(period); up && t.Outcome.Untracked && pl.now.Before(ready) {
				pl.WakeBy(ready)
				missing++
			} else if !up {
				missing++
			}
		case !t.Released():
			fresh, missing = append(fresh, name), missing+1
		case up || resent:
			stale = append(stale, name)
		default:
			pl.release(name, want)
			missing++
		}
	}
	pl.withdrawals = append(pl.withdrawals, replaced[:max(0, len(replaced)-missing)]...)
	budget := max(0, scaled(spec.MaxUnavailable, scheduled)+surplus-missing)
	gone := min(budget, len(leaving))
	pl.withdrawals = append(pl.withdrawals, leaving[:gone]...)
	room := max(0, scheduled+scaled(spec.MaxSurge, scheduled)-live)
	for _, name := range slices.Concat(stale[:min(budget-gone, len(stale))], fresh[:min(room, len(fresh))]) {
		pl.release(name, rendered[name])
	}
}
