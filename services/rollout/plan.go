package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
)

// plan is one decision about one placement. The same code says what the
// rollout waits for, so status and behaviour cannot disagree.
type plan struct {
	s  *state.State
	id events.PlacementID
	// p is nil if the placement does not exist.
	p   *state.Placement
	r   *state.Rollout
	now time.Time

	decide.Result
	releases    map[events.Digest][]string
	withdrawals []string
	// obstacle is the first thing found to hold the rollout up.
	obstacle stage.Obstacle
	// onlyOffline is set if that is no more than clusters which are away.
	onlyOffline bool
	// waits holds the obstacle of each run that has one.
	waits map[events.Key]stage.Obstacle

	// calendar is worked out when first needed.
	calendar *window.Calendar
}

func newPlan(s *state.State, id events.PlacementID, now time.Time) *plan {
	pl := &plan{s: s, id: id, p: s.Placements[id], r: s.Rollouts.Of(id), now: now}
	switch {
	case pl.tidyRuns():
	case pl.p == nil:
		pl.holdRuns("the placement does not exist")
	case pl.p.Pending():
		// Waiting for the answers makes one batch of writes one rollout.
		pl.holdRuns("the hub is working out the latest change")
	case pl.p.Invalid != "":
		pl.holdRuns("the resource selectors are invalid: " + pl.p.Invalid)
	case pl.p.External():
		pl.staged()
	case !pl.prepareRuns() && !pl.judge(pl.p.Spec.Strategy.AutoRollback, nil):
		pl.roll()
	}
	return pl
}

func (pl *plan) emit(data ...events.Data) { pl.Events = append(pl.Events, data...) }

// wait notes an obstacle, which shows unless an earlier one does.
func (pl *plan) wait(o stage.Obstacle) {
	if pl.obstacle.Why == "" {
		pl.obstacle = o
	}
	pl.wakeBy(o.Until)
}

func (pl *plan) wakeBy(t time.Time) {
	if t.After(pl.now) {
		pl.WakeBy(t)
	}
}

func because(format string, args ...any) stage.Obstacle {
	return stage.Obstacle{Why: fmt.Sprintf(format, args...)}
}

func (pl *plan) release(cluster string, variant events.Digest) {
	if pl.releases == nil {
		pl.releases = map[events.Digest][]string{}
	}
	pl.releases[variant] = append(pl.releases[variant], cluster)
}

func (pl *plan) result() decide.Result {
	if pl.p == nil {
		return pl.Result
	}
	if len(pl.withdrawals) > 0 {
		slices.Sort(pl.withdrawals)
		pl.emit(&events.Withdrawn{PlacementRef: pl.p.Ref(), Clusters: pl.withdrawals})
	}
	// New settings go to every cluster at once: they may say to stop writing.
	if len(pl.releases) > 0 || pl.p.SettingsPending() {
		released := &events.Released{PlacementRef: pl.p.Ref(), Settings: pl.p.WantedSettings()}
		for _, id := range state.SortedKeys(pl.releases) {
			slices.Sort(pl.releases[id])
			released.Variants = append(released.Variants,
				events.ReleasedVariant{ID: id, Revision: pl.p.Variants[id].Revision, Clusters: pl.releases[id]})
		}
		pl.emit(released)
	}
	pl.Cause = pl.p.Changed
	return pl.Result
}

// some names a few clusters and counts the rest.
func some(names []string) string { return prose.First(3, slices.Sorted(slices.Values(names))) }
