package facts

import (
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Worked reports whether a cluster has reported, and its latest report had nothing against
// an object. That report may be about an earlier release.
func (r *Rollout) Worked(cluster string, key events.Key) bool {
	h := r.HealthOn(cluster)
	_, faulty := h.Faults[key]
	_, unlisted := h.Faults[Unlisted]
	return !h.Unheard && !faulty && !unlisted
}

// Ready reports whether a cluster is known to have an object available as it was last released.
func (r *Rollout) Ready(c *state.Cluster, t *state.Target, key events.Key) bool {
	return c.Reachable() && t.Outcome != nil && !t.Outcome.Held && r.Worked(c.Name, key)
}
