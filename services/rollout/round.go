package rollout

import (
	"cmp"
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
	releases    map[parcel][]string
	sizes       map[parcel][]events.Size
	interim     interimGroups
	withdrawals []string
	// obstacle is the first thing found to hold the rollout up.
	obstacle stage.Obstacle
	// onlyOffline is set if unreachable clusters are the only obstacle.
	onlyOffline bool
	// waits holds the obstacle of each run that has one.
	waits map[events.Key]stage.Obstacle

	// calendar and brake are worked out when first needed.
	calendar *window.Calendar
	brake    *brake
	// So are balances, and needed, which holds the workload for whose sake a cluster that was let go stays.
	balances map[events.Key]*balance
	needed   map[string]events.Key
}

// parcel is what some clusters get in one release.
type parcel struct {
	variant     events.Digest
	noOverwrite bool
	// sized is the id of the variant with their shares, if they have any.
	sized events.Digest
}

// lookAt returns a round that has decided nothing, to ask about its barriers.
func lookAt(s *state.State, id events.PlacementID, now time.Time) *round {
	return &round{s: s, id: id, p: s.Placements[id], r: facts.Of(s).For(id), now: now}
}

func newRound(s *state.State, id events.PlacementID, now time.Time) *round {
	rd := lookAt(s, id, now)
	rd.releaseDeletion()
	switch {
	case len(rd.Events) > 0:
	case rd.tidyRuns():
	case rd.p == nil:
		rd.holdRuns("the placement does not exist")
	case rd.p.SettingsPending():
		// New settings wait for nothing else, since they may say to stop writing.
		rd.holdRuns(rd.takeSettings())
	case s.Features.Level() > 1 && (rd.judgeRemoval() || rd.judgeRevision()):
		// What follows depends on these verdicts, so they are folded first.
		rd.holdRuns("the hub is working out the latest change")
	case rd.p.Pending():
		// Waiting for the answers makes one batch of writes one rollout.
		rd.holdRuns("the hub is working out the latest change")
	case rd.p.Invalid != "":
		rd.holdRuns("the resource selectors are invalid: " + rd.p.Invalid)
		rd.resize() // What is placed stays, so it must still fail over.
	case rd.p.External() && rd.theBrake().holdsAll():
		// A run would find every stage empty and skip its gates, for good.
		rd.holdRuns("the placement would be left on no cluster; " + confirmHint(rd.p))
	case rd.p.External():
		rd.staged()
		rd.resize()
	case rd.renewUndo():
		rd.holdRuns("the hub is working out the latest change")
	case !rd.prepareRuns() && !rd.judge(rd.p.Spec.Strategy.AutoRollback, nil):
		rd.roll()
		rd.resize()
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

// release sends a variant to a cluster as part of a rolling update or a rollback.
func (rd *round) release(cluster string, variant events.Digest) {
	t, settings := rd.p.Targets[cluster], new(rd.p.WantedSettings())
	overwrites := rd.overwrites(cluster, variant)
	if t.Interim != nil && !overwrites {
		settings = t.Interim
	}
	// A release that the budget does not count leaves existing objects as they are.
	uncounted := !overwrites && (!t.Released() || t.NoOverwrite && !t.Up())
	rd.send(cluster, parcel{variant: variant, noOverwrite: uncounted && rd.s.Features.Level() > 1 && state.AdoptsDiffering(*settings)}, settings)
}

func (rd *round) send(cluster string, what parcel, settings *events.Settings) {
	if sizes := rd.sizesWith(cluster, what.variant); sizes != nil {
		what.sized = state.SizedID(what.variant, sizes)
		state.Put(&rd.sizes, what, sizes)
	}
	state.Put(&rd.releases, what, append(rd.releases[what], cluster))
	rd.interim.add(cluster, *settings, rd.p.WantedSettings())
}

func (rd *round) result() decide.Result {
	if rd.p == nil {
		return rd.Result
	}
	if len(rd.withdrawals) > 0 {
		slices.Sort(rd.withdrawals)
		rd.emit(&events.Withdrawn{PlacementRef: rd.p.Ref(), Clusters: rd.withdrawals})
	}
	if len(rd.releases) > 0 {
		released := &events.Released{PlacementRef: rd.p.Ref(), Settings: rd.p.WantedSettings(), Interim: rd.interim.sorted()}
		for what, clusters := range rd.releases {
			slices.Sort(clusters)
			released.Variants = append(released.Variants, events.ReleasedVariant{
				ID: what.variant, Revision: rd.p.Variants[what.variant].Revision, Clusters: clusters, NoOverwrite: what.noOverwrite, Sizes: rd.sizes[what],
			})
		}
		slices.SortFunc(released.Variants, func(a, b events.ReleasedVariant) int {
			return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Clusters[0], b.Clusters[0]))
		})
		rd.emit(released)
	}
	rd.Cause = rd.p.Changed
	return rd.Result
}

// some names a few clusters and counts the rest.
func some(names []string) string { return prose.First(3, slices.Sorted(slices.Values(names))) }
