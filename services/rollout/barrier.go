package rollout

import (
	"fmt"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
)

// releaseBarrier says what, other than a budget or a gate, keeps a variant from
// a cluster. A rollback passes all but windows, and an automatic one those too,
// since it repairs.
func (pl *plan) releaseBarrier(cluster string, variant events.Digest) stage.Obstacle {
	// A release would overtake the withdrawal, and the member would prune what it should abandon.
	if leftover := pl.s.Leftovers[pl.id][cluster]; leftover != nil && leftover.Abandon && leftover.Outcome == nil {
		return because("the cluster has yet to abandon what the deleted placement of this name left")
	}
	switch back := pl.r.Rollback; {
	case back != nil && back.Automatic && pl.r.Updated[cluster] != nil:
		return stage.Obstacle{}
	case back != nil && !back.Automatic && pl.p.Targets[cluster].Released():
		return pl.window(cluster)
	case pl.r.Paused != nil:
		return pl.paused()
	}
	if pl.r.Brake.HoldsEmpty(pl.p, pl.p.Revision(pl.p.Variants[variant].Revision), pl.p.Targets[cluster]) {
		return stage.Obstacle{Why: emptyHeld(pl.p)}
	}
	if why := pl.order(cluster); why != "" {
		return stage.Obstacle{Why: why}
	}
	return pl.window(cluster)
}

// removalBarrier says what keeps the placement on a cluster that was let go.
func (pl *plan) removalBarrier(cluster string) stage.Obstacle {
	switch {
	case pl.r.Paused != nil:
		return pl.paused()
	case pl.r.Brake.Holds(pl.p, cluster):
		return stage.Obstacle{Why: "a mass removal is held; " + confirmHint(pl.p)}
	case pl.s.Clusters[cluster].Held:
		return because("the cluster is held; see pennant resume")
	}
	return pl.window(cluster)
}

func (pl *plan) paused() stage.Obstacle {
	why := "paused by " + pl.r.Paused.By
	if reason := pl.r.Paused.Reason; reason != "" {
		why += ": " + reason
	}
	return stage.Obstacle{Why: why}
}

func (pl *plan) window(cluster string) stage.Obstacle {
	if hotfix := pl.r.Hotfix; hotfix != nil && pl.now.Before(hotfix.Until) {
		return stage.Obstacle{}
	}
	if pl.calendar == nil {
		pl.calendar = window.Load(pl.s, pennant.ActivityRollouts, pl.now)
	}
	verdict := pl.calendar.Check(pl.s.Clusters[cluster].Labels)
	return stage.Obstacle{Why: verdict.Why, Until: verdict.Until}
}

// order names a placement that must be available on the cluster first.
func (pl *plan) order(cluster string) string {
	for _, id := range state.Dependencies(pl.id, pl.p.Spec) {
		switch first := pl.s.Placements[id]; {
		case first == nil:
			return fmt.Sprintf("it depends on %s, which does not exist", id)
		case !first.SchedulePending() && (first.Targets[cluster] == nil || !first.Targets[cluster].Scheduled()):
			return fmt.Sprintf("it depends on %s, which is not scheduled there", id)
		case !availableOn(pl.s, first, cluster):
			return fmt.Sprintf("it depends on %s, which is not available there yet", id)
		}
	}
	return ""
}

// availableOn is true only of the revision that is wanted, so that two
// placements that are edited together go out in order.
func availableOn(s *state.State, p *state.Placement, cluster string) bool {
	if p.Pending() || p.SettingsPending() || p.Targets[cluster].Phase() != events.PhaseAvailable {
		return false
	}
	wanted, variant := WantedRevision(s, p), p.Targets[cluster].Variant
	return p.Variants[variant].Revision == wanted.Index && (wanted != p.Newest() || wanted.Rendered[cluster] == variant)
}
