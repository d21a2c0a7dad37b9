package simulated

import (
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/kube/statuskind"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// reportCopies tells the hub of an assignment's objects, and of those that the one before had.
// An object is as healthy as the whole outcome, and a workload has one pod.
func (m *Member) reportCopies(before, now events.Assignment, outcome events.Outcome) {
	kept := map[events.Key]bool{}
	for _, ref := range now.Objects {
		kind := statuskind.Of(ref.Key)
		kept[ref.Key] = kind != statuskind.None || now.Settings.Mirror
		if !kept[ref.Key] || outcome.Phase == "" {
			continue
		}
		c := wire.Copy{Origin: wire.Origin{Placement: now.Placement, Digest: ref.Digest}}
		if outcome.Phase != events.PhaseAvailable {
			c.Health = wire.HealthStarting
		}
		if kind.CountsPods() {
			c.Pods = wire.Pods{Wanted: 1, All: 1, Updated: 1}
			if c.Health == wire.HealthAvailable {
				c.Pods.Ready, c.Pods.Available = 1, 1
			}
		}
		for _, mirrored := range outcome.Statuses {
			if mirrored.Key == ref.Key {
				c.JSON = string(mirrored.Status)
			}
		}
		m.hub.SetCopy(ref.Key, &c)
	}
	for _, ref := range before.Objects {
		if !kept[ref.Key] {
			m.hub.SetCopy(ref.Key, nil)
		}
	}
}
