package rollout

import (
	"cmp"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
)

// The scheduler says what share each cluster should have. This file brings the clusters
// there: a share that grows goes first, and one that shrinks waits until the replicas
// which replace it are ready. Neither changes the variant, so neither needs a run.

// sizesOf returns a cluster's shares in a division. None is less than in held, up to the total.
func sizesOf(cluster string, division *state.Division, held []events.Size) []events.Size {
	sizes := make([]events.Size, len(division.Counts))
	for i, count := range division.Counts {
		sizes[i] = events.Size{Counted: count.Counted, Count: count.Shares[cluster]}
		if kept, found := countIn(held, count); found {
			sizes[i].Count = max(sizes[i].Count, min(count.Total, kept))
		}
	}
	return sizes
}

// countIn returns what some sizes make of a number, which is its total if they lack it.
func countIn(sizes []events.Size, count state.DividedCount) (n int32, found bool) {
	for _, size := range sizes {
		if size.Object == count.Object && size.Field == count.Field {
			return size.Count, true
		}
	}
	return count.Total, false
}

// sizesWith returns the shares that go to a cluster with a variant. Only a new count goes
// that way. Any other change of shares is left to resize, which has gates of its own.
func (rd *round) sizesWith(cluster string, variant events.Digest) (sizes []events.Size) {
	t := rd.p.Targets[cluster]
	for _, division := range rd.p.Dividing.Of(rd.p.Variants[variant].Revision) {
		present := rd.divisionOn(t, division.Workload())
		switch {
		case !t.Released() || present == nil:
			sizes = append(sizes, sizesOf(cluster, division, nil)...)
		case present.ID == division.ID:
			sizes = append(sizes, rd.presentSizes(cluster, division)...)
		case rd.p.Sent(cluster, present) > present.Share(cluster):
			sizes = append(sizes, sizesOf(cluster, division, rd.presentSizes(cluster, present))...)
		default:
			sizes = append(sizes, sizesOf(cluster, division, nil)...)
		}
	}
	return sizes
}

func (rd *round) presentSizes(cluster string, division *state.Division) (sizes []events.Size) {
	for _, count := range division.Counts {
		n, _ := countIn(rd.p.Sizes(rd.p.Targets[cluster]), count)
		sizes = append(sizes, events.Size{Counted: count.Counted, Count: n})
	}
	return sizes
}

// resizing is the work on the clusters whose shares are out of date.
type resizing struct {
	*round
	// growths and shrinks count how many more clusters the budgets let grow and shrink.
	growths, shrinks int
	groups           map[events.Digest]*events.ResizedVariant
	// blocked are behind a gate, held keep replicas until others are ready, and queued wait for the budgets.
	blocked      []stage.Member
	held, queued []string
}

// resize sends new shares to the clusters whose turn it is.
func (rd *round) resize() {
	var outdated []string
	for name, t := range rd.p.Targets {
		if (t.Sized != "" || rd.p.Divides()) && t.Scheduled() && rd.p.AwaitsShares(name) && !t.AwaitsAdoption() {
			outdated = append(outdated, name)
		}
	}
	if len(outdated) == 0 {
		return
	}
	slices.Sort(outdated)
	z := rd.newResizing()
	released := map[string]bool{}
	for _, clusters := range rd.releases {
		for _, name := range clusters {
			released[name] = true
		}
	}
	for _, name := range outdated {
		if barrier := rd.resizeBarrier(name); barrier.Why != "" {
			z.blocked = append(z.blocked, stage.Member{Name: name, Why: barrier.Why, Until: barrier.Until})
			rd.wakeBy(barrier.Until)
		} else if !released[name] {
			z.step(name)
		}
	}
	z.finish()
}

func (rd *round) resizeBarrier(cluster string) stage.Obstacle {
	switch {
	case rd.r.Paused != nil:
		return rd.paused()
	case rd.s.Clusters[cluster].Held:
		return clusterHeld
	}
	return cmp.Or(stage.Obstacle{Why: tenancy.Barrier(rd.s, rd.p, cluster)}, rd.window(cluster))
}

func (rd *round) newResizing() *resizing {
	spec, scheduled := cmp.Or(rd.p.Spec.Strategy.RollingUpdate, &placement.RollingUpdate{}), len(rd.p.Scheduled())
	// A budget of 0 does not stop a move, which takes no replica down before its successor is up.
	z := &resizing{round: rd, growths: max(1, scaled(spec.MaxSurge, scheduled)), shrinks: max(1, scaled(spec.MaxUnavailable, scheduled))}
	for name, t := range rd.p.Targets {
		c := rd.s.Clusters[name]
		if !t.Released() || t.Resized != t.Release || !c.Reachable() {
			continue
		}
		growing := t.Sized == "" && !t.Up()
		for workload := range t.Growth() {
			// Replicas that are moving on again must not keep their successors from starting.
			division := rd.divisionOn(t, workload)
			growing = growing || division != nil && !rd.r.Ready(c, t, workload) && rd.p.Sent(name, division) <= division.Share(name)
		}
		if growing {
			z.growths--
		} else if t.Outcome == nil {
			z.shrinks--
		}
	}
	return z
}

// step sends a cluster as much of its new shares as it may have now.
func (z *resizing) step(cluster string) {
	t, reachable := z.p.Targets[cluster], z.s.Clusters[cluster].Reachable()
	divisions := z.p.Dividing.Of(z.p.Variants[t.Variant].Revision)
	if len(divisions) == 0 {
		// The policy no longer divides, so the cluster grows to the whole counts.
		if reachable && z.spend(cluster, &z.growths) {
			z.send(cluster, nil)
		}
		return
	}
	var sizes []events.Size
	moves := false
	// The budgets count a cluster once, however many of its workloads change.
	var grows, shrinks bool
	for _, division := range divisions {
		workload, change := division.Workload(), division.Share(cluster)-z.p.Sent(cluster, division)
		goes := true
		switch {
		case change > 0 && !reachable:
			goes = false
		case change > 0 && z.balanceOf(workload).unsent > 0:
			// Making up for lost replicas adds none above the count, and uses no budget.
			z.balanceOf(workload).unsent -= int64(change)
		case change > 0:
			grows = grows || z.spend(cluster, &z.growths)
			goes = grows
		case change < 0 && z.awaited(cluster, division) > 0:
			goes = false
		case change < 0 && !z.covered(cluster, division):
			goes = false
			if reachable {
				z.held = append(z.held, cluster)
			}
		case change < 0 && reachable:
			shrinks = shrinks || z.spend(cluster, &z.shrinks)
			goes = shrinks
			if goes {
				z.shed(cluster, division)
			}
		}
		if goes {
			sizes, moves = append(sizes, sizesOf(cluster, division, nil)...), true
		} else {
			sizes = append(sizes, z.presentSizes(cluster, division)...)
		}
	}
	if moves && !slices.Equal(sizes, z.p.Sizes(t)) {
		z.send(cluster, sizes)
	}
}

func (z *resizing) spend(cluster string, budget *int) bool {
	if *budget <= 0 {
		z.queued = append(z.queued, cluster)
		return false
	}
	*budget--
	return true
}

func (z *resizing) send(cluster string, sizes []events.Size) {
	variant := z.p.Targets[cluster].Variant
	id := cmp.Or(state.SizedID(variant, sizes), variant)
	if z.groups[id] == nil {
		state.Put(&z.groups, id, &events.ResizedVariant{ID: variant, Sizes: sizes})
	}
	z.groups[id].Clusters = append(z.groups[id].Clusters, cluster)
}

func (z *resizing) finish() {
	if len(z.groups) > 0 {
		resized := &events.Resized{PlacementRef: z.p.Ref()}
		for _, id := range state.SortedKeys(z.groups) {
			resized.Variants = append(resized.Variants, *z.groups[id])
		}
		z.emit(resized)
	}
	var o stage.Obstacle
	switch {
	case len(z.blocked) > 0:
		o = about("new shares wait on", z.blocked)
	case len(z.held) > 0:
		o = because("replicas stay on %s until those that replace them are ready", some(slices.Compact(z.held)))
	case len(z.queued) > 0:
		o = because("new shares for %s wait for the clusters that are being resized", some(slices.Compact(z.queued)))
	default:
		return
	}
	if z.onlyOffline {
		z.obstacle, z.onlyOffline = stage.Obstacle{}, false
	}
	z.wait(o)
}
