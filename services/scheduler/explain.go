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

// Verdict says why a placement is on a cluster, or why not.
type Verdict struct {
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

// Explain gives a verdict on every cluster, by the rules that the scheduler
// itself uses: the picked ones first, then the runners-up, best first.
func Explain(s *state.State, p *state.Placement, now time.Time) []Verdict {
	r := newRound(s, p, now)
	r.edited, r.kept = false, p.Scheduled()
	var picked, excluded []Verdict
	var candidates []candidate
	for _, name := range s.ClusterNames() {
		c, target := s.Clusters[name], p.Targets[name]
		if target != nil && target.Scheduled() {
			picked = append(picked, r.whyPicked(c, target))
		} else if verdict := r.whyExcluded(c); verdict.Reason != "" {
			excluded = append(excluded, verdict)
		} else {
			candidates = append(candidates, candidate{Cluster: c, holds: target != nil})
		}
	}
	for _, name := range r.policy.ClusterNames {
		if s.Clusters[name] == nil {
			excluded = append(excluded, Verdict{Cluster: name, Rule: RuleEligibility, Reason: notMember})
		}
	}
	if r.policy.Type() == placement.PickN {
		slices.SortStableFunc(picked, func(a, b Verdict) int { return compareScores(*b.Score, *a.Score) })
	}
	return slices.Concat(picked, r.whyPassedOver(candidates), excluded)
}

func (r *round) whyPicked(c *state.Cluster, target *state.Target) Verdict {
	verdict := Verdict{Cluster: c.Name, Picked: true, Reason: "passes every filter"}
	switch r.policy.Type() {
	case placement.PickN:
		verdict.Score, verdict.Reason = new(target.Score), "ranked among the best"
	case placement.PickFixed:
		verdict.Reason = "named in clusterNames"
	}
	if due := r.failoverTime(c); due.After(r.now) {
		verdict.Reason = "silent; to be replaced at " + due.UTC().Format(time.RFC3339)
	} else if !due.IsZero() {
		verdict.Reason = noReplacement
	} else if now := r.whyExcluded(c); now.Reason != "" {
		verdict.Reason, verdict.Found = "picked earlier, and stays though now: "+now.Reason, now.Found
	}
	return verdict
}

func (r *round) whyExcluded(c *state.Cluster) Verdict {
	verdict := Verdict{Cluster: c.Name}
	if r.policy.Type() == placement.PickFixed && !slices.Contains(r.policy.ClusterNames, c.Name) {
		verdict.Rule, verdict.Reason = RuleNames, "not named in clusterNames"
	} else if verdict.Rule, verdict.Reason = r.exclude(c, nil); verdict.Rule == RuleAffinity {
		verdict.Found = r.required.found(c)
	}
	return verdict
}

// whyPassedOver explains the clusters that pass every filter and are not picked.
func (r *round) whyPassedOver(candidates []candidate) []Verdict {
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
	verdicts := make([]Verdict, len(candidates))
	for i, c := range candidates {
		verdict := Verdict{Cluster: c.Name, Rule: RuleRank, Reason: "fits; the scheduler has yet to answer"}
		if refusal := refusals[c.Name]; refusal != "" {
			verdict.Rule, verdict.Reason = RuleSpread, refusal
		} else if bounded && len(r.kept) >= wanted {
			verdict.Score, verdict.Reason = new(c.score), fmt.Sprintf("fits, but numberOfClusters is %d", wanted)
		}
		verdicts[i] = verdict
	}
	return verdicts
}
