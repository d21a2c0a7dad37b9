package rollout

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// explain names what a rolling update waits for, the thing to act on first.
func (v *survey) explain() {
	var failing, busy []stage.Member
	for _, m := range v.down {
		v.wakeBy(m.Until)
		if m.State == stage.Failed {
			failing = append(failing, m)
		} else {
			busy = append(busy, m)
		}
	}
	limit := scaled(v.spec.MaxUnavailable, v.scheduled)
	queued := len(v.impaired) + len(v.stale) + len(v.unproven) + len(v.leaving)
	switch {
	case len(failing) > 0 && queued > 0:
		v.wait(about(fmt.Sprintf("stopped within maxUnavailable (%d): failing on", limit), failing))
	case len(failing) > 0:
		v.wait(about("failing on", failing))
	case len(v.blocked) > 0 && (len(busy) == 0 || v.r.Paused != nil):
		v.wait(about("holding back", v.blocked))
	case len(busy) > 0:
		v.wait(about("updating", busy))
	case len(v.impaired) > 0:
		v.wait(because("maxUnavailable (%d) holds back %s until the clusters with newer content have proven it", limit, some(v.impaired)))
	case len(v.fresh) > 0 && len(v.removing) > 0:
		v.wait(because("maxSurge holds back %s until the objects are removed from %s", some(v.fresh), some(v.removing)))
	case len(v.fresh) > 0:
		v.wait(because("maxSurge lets no cluster be added and maxUnavailable lets none go; raise one of them"))
	case len(v.leaving) > 0:
		v.wait(because("maxUnavailable (%d) keeps the placement on %s until the clusters that replace them are available", limit, some(v.leaving)))
	case queued > 0:
		v.wait(because("maxUnavailable is 0, so no available cluster can be updated; raise it"))
	case v.scheduled == 0 && facts.PolicyOf(v.p).Wanted != 0:
		v.wait(because("the placement is not scheduled on any cluster; see pennant explain"))
	case len(v.offline) > 0:
		// Offline clusters do not keep the rollout open, as long as at least one cluster has
		// run the revision.
		v.onlyOffline = len(v.offline) < v.scheduled
		v.wait(because("waiting for offline %s", some(v.offline)))
	}
}

// about lists clusters after some words, with the reason of the first.
func about(words string, members []stage.Member) stage.Obstacle {
	first := slices.MinFunc(members, func(a, b stage.Member) int { return cmp.Compare(a.Name, b.Name) })
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.Name
	}
	o := stage.Obstacle{Why: words + " " + some(names), Until: first.Until}
	if first.Why != "" {
		o.Why += ": " + first.Why
	}
	return o
}
