package scheduler

import (
	"cmp"
	"math"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/match"
)

// candidate is a cluster that passed the filters.
type candidate struct {
	*state.Cluster
	score events.Score
	// holds is set if the cluster has the placement already.
	holds bool
}

func compareScores(a, b events.Score) int {
	return cmp.Or(cmp.Compare(a.Spread, b.Spread), cmp.Compare(a.Affinity, b.Affinity))
}

// bestFirst orders by score, then by holding the placement, then by greatest name.
func bestFirst(a, b candidate) int {
	switch order := compareScores(b.score, a.score); {
	case order != 0:
		return order
	case a.holds == b.holds:
		return cmp.Compare(b.Name, a.Name)
	case a.holds:
		return -1
	}
	return 1
}

// pickBest picks up to n candidates, one at a time, since each pick changes the spread.
func (r *round) pickBest(candidates []candidate, n int) {
	r.scoreAffinity(candidates)
	slices.SortFunc(candidates, bestFirst)
	spread := r.newSpread(candidates)
	queues := spread.queues(candidates)
	for range n {
		var best *queue
		for _, q := range queues {
			var reason string
			q.waiting[0].score.Spread, reason = spread.score(q.domains)
			if reason == "" && (best == nil || bestFirst(q.waiting[0], best.waiting[0]) < 0) {
				best = q
			}
		}
		if best == nil {
			for _, q := range queues {
				_, reason := spread.score(q.domains)
				r.rejected[reason] += len(q.waiting)
			}
			return
		}
		r.picked = append(r.picked, best.waiting[0])
		spread.add(best.domains, 1)
		best.waiting = best.waiting[1:]
		if len(best.waiting) == 0 {
			queues = slices.DeleteFunc(queues, func(q *queue) bool { return q == best })
		}
	}
}

func (r *round) scoreAffinity(candidates []candidate) {
	for _, preferred := range r.policy.Preferred() {
		labels := match.NewLabels(preferred.Preference.LabelSelector)
		share := r.share(preferred.Preference.PropertySorter)
		for i := range candidates {
			if c := &candidates[i]; labels.Matches(c.Labels) {
				c.score.Affinity += int32(math.Round(share(c.Cluster) * float64(preferred.Weight)))
			}
		}
	}
}

// share returns a function that gives a cluster's part of a term's weight, by
// where its property lies in the range of all the clusters that the placement may use.
func (r *round) share(sorter *placement.PropertySorter) func(*state.Cluster) float64 {
	if sorter == nil {
		return func(*state.Cluster) float64 { return 1 }
	}
	least, greatest := math.Inf(1), math.Inf(-1)
	for _, c := range r.s.Clusters {
		if value, ok := property(c, sorter.Name); ok && r.bounds.Allows(c) {
			least, greatest = min(least, value.AsApproximateFloat64()), max(greatest, value.AsApproximateFloat64())
		}
	}
	return func(c *state.Cluster) float64 {
		value, ok := property(c, sorter.Name)
		if !ok || least == greatest {
			return 0
		}
		position := (value.AsApproximateFloat64() - least) / (greatest - least)
		if sorter.SortOrder == placement.Ascending {
			return 1 - position
		}
		return position
	}
}

// scaleDown lets n clusters go: first those that were sent nothing, then by
// lowest score when picked, then by smallest name. It passes over a cluster
// whose loss would break a spread constraint, while there is another.
func (r *round) scaleDown(n int) {
	slices.SortFunc(r.kept, func(a, b string) int {
		first, second := r.p.Targets[a], r.p.Targets[b]
		return cmp.Or(cmp.Compare(min(first.Release, 1), min(second.Release, 1)), compareScores(first.Score, second.Score), cmp.Compare(a, b))
	})
	spread := r.newSpread(nil)
	domains := make([][]int, len(r.kept))
	for i, name := range r.kept {
		domains[i] = spread.domainsOf(r.s.Clusters[name])
	}
	var dropped []string
	for range n {
		i := max(0, slices.IndexFunc(domains, spread.canSpare))
		dropped = append(dropped, r.kept[i])
		spread.add(domains[i], -1)
		r.kept, domains = slices.Delete(r.kept, i, i+1), slices.Delete(domains, i, i+1)
	}
	r.drop(events.DropScaleDown, dropped)
}
