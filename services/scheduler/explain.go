package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Choice says why a placement is on a cluster, or why not.
type Choice struct {
	Cluster string `json:"cluster"`
	Picked  bool   `json:"picked"`
	// Score is set for PickN: as it was for a picked cluster, and as it would be
	// now for one that only its rank keeps out.
	Score *events.Score `json:"score,omitempty"`
	// Rule is what excludes a cluster that is not picked.
	Rule   Rule   `json:"rule,omitempty"`
	Reason string `json:"reason"`
	// Found holds the cluster's own labels or properties that the reason is about.
	Found string `json:"found,omitempty"`
}

// Explain is ExplainFleet for whoever may read the placement. Of a tenant's placement it leaves out
// the clusters beyond its bounds, unless the placement names them or is still on them.
func Explain(s *state.State, p *state.Placement, now time.Time) []Choice {
	return slices.DeleteFunc(ExplainFleet(s, p, now), func(c Choice) bool {
		named := p.Spec.Policy != nil && slices.Contains(p.Spec.Policy.ClusterNames, c.Cluster)
		return c.Rule == RuleTenant && !named && p.Targets[c.Cluster] == nil && s.Leftovers[p.ID][c.Cluster] == nil
	})
}

// ExplainFleet gives a choice on every cluster, by the rules that the scheduler
// itself uses: the picked ones first, then the runners-up, best first.
func ExplainFleet(s *state.State, p *state.Placement, now time.Time) []Choice {
	r := newRound(s, p, now)
	r.edited, r.kept = false, p.Scheduled()
	var picked, excluded []Choice
	var candidates []candidate
	for _, name := range s.ClusterNames() {
		c, target := s.Clusters[name], p.Targets[name]
		if target != nil && target.Scheduled() {
			picked = append(picked, r.whyPicked(c, target))
		} else if choice := r.whyExcluded(c); choice.Reason != "" {
			excluded = append(excluded, choice)
		} else {
			candidates = append(candidates, candidate{Cluster: c, holds: target != nil})
		}
	}
	for _, name := range r.policy.ClusterNames {
		if s.Clusters[name] == nil {
			excluded = append(excluded, r.whyAbsent(name))
		}
	}
	if r.bounds != nil {
		// The order must not tell another tenant's cluster from one that does not exist.
		slices.SortFunc(excluded, func(a, b Choice) int { return cmp.Compare(a.Cluster, b.Cluster) })
	}
	if r.policy.Type() == placement.PickN {
		slices.SortStableFunc(picked, func(a, b Choice) int { return compareScores(*b.Score, *a.Score) })
	}
	return slices.Concat(picked, r.whyPassedOver(candidates), excluded)
}

func (r *round) whyPicked(c *state.Cluster, target *state.Target) Choice {
	choice := Choice{Cluster: c.Name, Picked: true, Reason: "passes every filter"}
	switch r.policy.Type() {
	case placement.PickN:
		choice.Score, choice.Reason = new(target.Score), "ranked among the best"
	case placement.PickFixed:
		choice.Reason = "named in clusterNames"
	}
	if due := r.failoverTime(c); due.After(r.now) {
		choice.Reason = "silent; to be replaced at " + due.UTC().Format(time.RFC3339)
	} else if !due.IsZero() && r.policy.Type() != placement.PickN {
		choice.Reason = "silent, so its replicas move to the others"
	} else if !due.IsZero() {
		choice.Reason = noReplacement
	} else if now := r.whyExcluded(c); now.Reason != "" {
		choice.Reason, choice.Found = "picked earlier, and stays though now: "+now.Reason, now.Found
	}
	return choice
}

func (r *round) whyExcluded(c *state.Cluster) Choice {
	choice := Choice{Cluster: c.Name}
	if r.outOfBounds(c, nil) {
		choice.Rule, choice.Reason = RuleTenant, r.bounds.Refusal()
	} else if r.policy.Type() == placement.PickFixed && !slices.Contains(r.policy.ClusterNames, c.Name) {
		choice.Rule, choice.Reason = RuleNames, "not named in clusterNames"
	} else if choice.Rule, choice.Reason = r.exclude(c, nil); choice.Rule == RuleAffinity {
		choice.Found = r.required.found(c)
	}
	return choice
}

// whyPassedOver explains the clusters that pass every filter and are not picked.
func (r *round) whyPassedOver(candidates []candidate) []Choice {
	wanted, bounded := r.policy.Wanted()
	r.scoreAffinity(candidates)
	spread := r.newSpread(candidates)
	refusals := map[string]string{}
	for i := range candidates {
		c := &candidates[i]
		c.score.Spread, refusals[c.Name] = spread.score(spread.domainsOf(c.Cluster))
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(refusals[a.Name], refusals[b.Name]), bestFirst(a, b))
	})
	choices := make([]Choice, len(candidates))
	for i, c := range candidates {
		choice := Choice{Cluster: c.Name, Rule: RuleRank, Reason: "fits; the scheduler has yet to answer"}
		if refusal := refusals[c.Name]; refusal != "" {
			choice.Rule, choice.Reason = RuleSpread, refusal
		} else if bounded && len(r.kept) >= wanted {
			choice.Score, choice.Reason = new(c.score), fmt.Sprintf("fits, but numberOfClusters is %d", wanted)
		}
		choices[i] = choice
	}
	return choices
}
