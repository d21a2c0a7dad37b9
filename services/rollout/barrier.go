package rollout

import (
	"cmp"
	"fmt"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

var clusterHeld = stage.Obstacle{Why: "the cluster is held; see pennant resume"}

// releaseBarrier says what, other than a budget or a gate, keeps a variant from
// a cluster. A rollback passes all but windows, and an automatic one those too,
// since it repairs.
func (rd *round) releaseBarrier(cluster string, variant events.Digest) stage.Obstacle {
	// A release would overtake the withdrawal, and the member would prune what it should abandon.
	if leftover := rd.s.Leftovers[rd.id][cluster]; leftover != nil && leftover.Abandon && leftover.Outcome == nil {
		return because("the cluster has yet to abandon what the deleted placement of this name left")
	}
	if why := tenancy.Barrier(rd.s, rd.p, cluster); why != "" {
		return stage.Obstacle{Why: why}
	}
	back := rd.r.Rollback
	if rd.overwrites(cluster, variant) {
		back = nil // The release is no part of the rollback.
	}
	switch {
	case back != nil && back.Automatic && rd.r.Updated[cluster] != nil:
		return stage.Obstacle{}
	case back != nil && !back.Automatic && rd.p.Targets[cluster].Released():
		return rd.window(cluster)
	case rd.r.Paused != nil:
		return rd.paused()
	}
	if held := rd.theBrake().objects(rd.p.Targets[cluster], rd.p.Variants[variant]); held != nil {
		return stage.Obstacle{Why: heldMessage(rd.p, held.String())}
	}
	if why := rd.order(cluster); why != "" {
		return stage.Obstacle{Why: why}
	}
	return cmp.Or(rd.window(cluster), rd.droppingBarrier(cluster, rd.p.Variants[variant]))
}

// removalBarrier says what keeps the placement on a cluster that was let go.
func (rd *round) removalBarrier(cluster string) stage.Obstacle {
	switch {
	case rd.r.Paused != nil:
		return rd.paused()
	case rd.theBrake().holds(cluster):
		return stage.Obstacle{Why: "a mass removal is held; " + confirmHint(rd.p)}
	case rd.s.Clusters[cluster].Held:
		return clusterHeld
	}
	return cmp.Or(rd.window(cluster), rd.replicasBarrier(cluster))
}

func (rd *round) paused() stage.Obstacle {
	why := "paused by " + rd.r.Paused.By
	if reason := rd.r.Paused.Reason; reason != "" {
		why += ": " + reason
	}
	return stage.Obstacle{Why: why}
}

// window is closed, unless a hotfix holds.
func (rd *round) window(cluster string) stage.Obstacle {
	if hotfix := rd.r.Hotfix; hotfix != nil && rd.now.Before(hotfix.Until) {
		return stage.Obstacle{}
	}
	return rd.closed(cluster)
}

// closed names the window or freeze that closes a cluster.
func (rd *round) closed(cluster string) stage.Obstacle {
	if rd.calendar == nil {
		rd.calendar = window.Load(rd.s, pennant.ActivityRollouts, rd.now)
	}
	opening := rd.calendar.Check(rd.s.Clusters[cluster].Labels)
	return stage.Obstacle{Why: opening.Why, Until: opening.Until}
}

// order names a placement that must be available on the cluster first.
func (rd *round) order(cluster string) string {
	for _, id := range facts.Dependencies(rd.id, rd.p.Spec) {
		switch first := rd.s.Placements[id]; {
		case first == nil:
			return fmt.Sprintf("it depends on %s, which does not exist", id)
		case !first.SchedulePending() && (first.Targets[cluster] == nil || !first.Targets[cluster].Scheduled()):
			return fmt.Sprintf("it depends on %s, which is not scheduled there", id)
		case !availableOn(rd.s, first, cluster):
			return fmt.Sprintf("it depends on %s, which is not available there yet", id)
		}
	}
	return ""
}

// availableOn reports whether a placement's wanted revision is available on a cluster.
// An older one does not count, so two placements that are edited together go out in
// order.
func availableOn(s *state.State, p *state.Placement, cluster string) bool {
	if p.Pending() || p.SettingsPending() || p.Targets[cluster].Interim != nil || p.Targets[cluster].Phase() != events.PhaseAvailable {
		return false
	}
	wanted, variant := WantedRevision(s, p), p.Targets[cluster].Variant
	return p.Variants[variant].Revision == wanted.Index && (wanted != p.Newest() || wanted.Rendered[cluster] == variant)
}
