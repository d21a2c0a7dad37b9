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
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// round is one decision about one placement. The same code says what the
// rollout waits for, so status and behaviour cannot disagree.
type round struct {
	s  *state.State
	id events.PlacementID
	// p is nil if the placement does not exist.
	p   *state.Placement
	r   *facts.Rollout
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

func newRound(s *state.State, id events.PlacementID, now time.Time) *round {
	rd := &round{s: s, id: id, p: s.Placements[id], r: facts.Of(s).For(id), now: now}
	switch {
	case rd.tidyRuns():
	case rd.p == nil:
		rd.holdRuns("the placement does not exist")
	case s.Features.Level() > 1 && (rd.judgeRemoval() || rd.judgeRevision()):
		// What follows depends on these verdicts, so they are folded first.
		rd.holdRuns("the hub is working out the latest change")
	case rd.p.Pending():
		// Waiting for the answers makes one batch of writes one rollout.
		rd.holdRuns("the hub is working out the latest change")
	case rd.p.Invalid != "":
		rd.holdRuns("the resource selectors are invalid: " + rd.p.Invalid)
	case rd.p.External():
		rd.staged()
	case !rd.prepareRuns() && !rd.judge(rd.p.Spec.Strategy.AutoRollback, nil):
		rd.roll()
	}
	return rd
}

func (rd *round) emit(data ...events.Data) { rd.Events = append(rd.Events, data...) }

// wait notes an obstacle, which shows unless an earlier one does.
func (rd *round) wait(o stage.Obstacle) {
	if rd.obstacle.Why == "" {
		rd.obstacle = o
	}
	rd.wakeBy(o.Until)
}

func (rd *round) wakeBy(t time.Time) {
	if t.After(rd.now) {
		rd.WakeBy(t)
	}
}

func because(format string, args ...any) stage.Obstacle {
	return stage.Obstacle{Why: fmt.Sprintf(format, args...)}
}

func (rd *round) release(cluster string, variant events.Digest) {
	if rd.releases == nil {
		rd.releases = map[events.Digest][]string{}
	}
	rd.releases[variant] = append(rd.releases[variant], cluster)
}

func (rd *round) result() decide.Result {
	if rd.p == nil {
		return rd.Result
	}
	if len(rd.withdrawals) > 0 {
		slices.Sort(rd.withdrawals)
		rd.emit(&events.Withdrawn{PlacementRef: rd.p.Ref(), Clusters: rd.withdrawals})
	}
	// New settings go to every cluster at once: they may say to stop writing.
	if len(rd.releases) > 0 || rd.p.SettingsPending() {
		released := &events.Released{PlacementRef: rd.p.Ref(), Settings: rd.p.WantedSettings()}
		for _, id := range state.SortedKeys(rd.releases) {
			slices.Sort(rd.releases[id])
			released.Variants = append(released.Variants,
				events.ReleasedVariant{ID: id, Revision: rd.p.Variants[id].Revision, Clusters: rd.releases[id]})
		}
		rd.emit(released)
	}
	rd.Cause = rd.p.Changed
	return rd.Result
}

// some names a few clusters and counts the rest.
func some(names []string) string { return prose.First(3, slices.Sorted(slices.Values(names))) }
