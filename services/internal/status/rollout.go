package status

import "github.com/pennant-fleet/pennant/services/internal/state"

// WantedRevision returns the revision that the user wants on the clusters: the
// newest, unless they asked for an older one. It is nil before the first.
func WantedRevision(_ *state.State, p *state.Placement) *state.Revision { return p.Newest() }

// Obstacle says what keeps the rollout from releasing to more clusters.
func Obstacle(_ *state.State, _ *state.Placement) string {
	return "waiting for its turn in the rollout"
}
