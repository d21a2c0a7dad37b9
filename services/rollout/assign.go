package rollout

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/internal/kube/match"
	"github.com/pennant-fleet/pennant/services/override/render"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// selectors holds each stage's, or nil for a stage that has none.
type selectors []match.Labels

func selectorsOf(strategy *placement.StagedStrategySpec) selectors {
	all := make(selectors, len(strategy.Stages))
	for i := range strategy.Stages {
		all[i] = match.NewLabels(strategy.Stages[i].LabelSelector)
	}
	return all
}

// first returns the earliest stage, from one on, that selects a cluster.
func (all selectors) first(from int, labels map[string]string) int {
	for i := from; i < len(all); i++ {
		if all[i] != nil && all[i].Matches(labels) {
			return i
		}
	}
	return events.NoStage
}

// misfit names a cluster that a strategy does not put in exactly one place.
func (rd *round) misfit(strategy *placement.StagedStrategySpec) string {
	all := selectorsOf(strategy)
	for _, cluster := range rd.p.Scheduled() {
		labels := rd.s.Clusters[cluster].Labels
		at := all.first(0, labels)
		if at == events.NoStage {
			return fmt.Sprintf("cluster %s is in no stage", cluster)
		}
		spec := &strategy.Stages[at]
		if also := all.first(at+1, labels); also != events.NoStage {
			return fmt.Sprintf("cluster %s is in two stages, %s and %s", cluster, spec.Name, strategy.Stages[also].Name)
		}
		if _, valid := rank(spec, labels); !valid {
			return fmt.Sprintf("cluster %s has no integer in the label %s, by which stage %s sorts", cluster, spec.SortingLabelKey, spec.Name)
		}
	}
	return ""
}

// rank is a cluster's place in its stage. Without a valid one it goes last.
func rank(spec *placement.Stage, labels map[string]string) (n int, valid bool) {
	if spec.SortingLabelKey == "" {
		return 0, true
	}
	n, err := strconv.Atoi(labels[spec.SortingLabelKey])
	if err != nil {
		return math.MaxInt, false
	}
	return n, true
}

// assign takes in, moves and drops clusters as the fleet changes. A cluster
// keeps the variant that it was given, so later edits of overrides need a run of
// their own. One that comes or moves later is left out, unless a variant of the
// run's own overrides is there for it.
func (rd *round) assign(run *facts.Run) {
	type slot struct {
		stage   int
		variant events.Digest
	}
	groups := map[slot][]string{}
	all, rendered := selectorsOf(run.Strategy), rd.p.Revision(run.Revision).Rendered
	gated := rd.gatedVariants(run)
	// A run that has ended still takes in clusters that join, unless the policy has been
	// edited since.
	takesIn := run.Result == "" || run.Policy == facts.PolicyOf(rd.p)
	for cluster, t := range rd.p.Targets {
		member := run.Members[cluster]
		if !t.Scheduled() || member == nil && !takesIn {
			continue
		}
		to := slot{all.first(0, rd.s.Clusters[cluster].Labels), rendered[cluster]}
		if member != nil && member.Variant != "" && (member.Stage == to.stage || member.Started != 0) {
			to.variant = member.Variant
		} else if gated != nil && (member == nil || member.Stage != to.stage || to.stage == events.NoStage) {
			to.variant = gated(cluster)
			if to.variant == "" {
				to.stage = events.NoStage
			}
		} else if gated != nil && (run.Strategy.IndependentApproval || tenancy.StagedOnly(rd.s, rd.p)) {
			// Elsewhere an edit may repair overrides that failed. Here it would pass under approvals that were given before it.
			to.variant = ""
		}
		if member == nil || to != (slot{member.Stage, member.Variant}) {
			groups[to] = append(groups[to], cluster)
		}
	}
	assigned := &events.RunAssigned{RunRef: run.Ref()}
	for cluster := range run.Members {
		if t := rd.p.Targets[cluster]; t == nil || !t.Scheduled() {
			assigned.Dropped = append(assigned.Dropped, cluster)
		}
	}
	for to, clusters := range groups {
		group := events.RunGroup{Stage: to.stage, Variant: to.variant, Clusters: slices.Sorted(slices.Values(clusters))}
		if to.stage != events.NoStage {
			group.Name = run.Strategy.Stages[to.stage].Name
		}
		assigned.Groups = append(assigned.Groups, group)
	}
	// The first assignment fixes the run's authors and overrides, so it must come before any
	// approval, even with no cluster. Feature level 1 has no gate that relies on those.
	if len(assigned.Groups)+len(assigned.Dropped) > 0 || !run.Assigned && rd.s.Features.Level() > 1 {
		slices.Sort(assigned.Dropped)
		slices.SortFunc(assigned.Groups, func(a, b events.RunGroup) int {
			return cmp.Or(cmp.Compare(a.Stage, b.Stage), cmp.Compare(a.Variant, b.Variant))
		})
		rd.emit(assigned)
	}
}

// gatedVariants returns nil unless overrides have been edited since a run first
// assigned clusters. Otherwise it looks up the variant that a cluster would have got
// from the run's own overrides, if some cluster got it.
func (rd *round) gatedVariants(run *facts.Run) func(cluster string) events.Digest {
	if !run.Assigned || run.OverridesChanged == rd.p.OverridesChanged {
		return nil
	}
	renderer := sync.OnceValue(func() *render.Renderer { return render.With(rd.s, rd.p, rd.p.Revision(run.Revision), run.Overrides) })
	return func(cluster string) events.Digest {
		if id := renderer().Identify(rd.s.Clusters[cluster]).ID; rd.p.Variants[id] != nil {
			return id
		}
		return ""
	}
}

// StageClusters lists each stage's clusters in the order of their update.
func StageClusters(s *state.State, run *facts.Run) [][]string {
	stages := make([][]string, len(run.Strategy.Stages))
	for cluster, member := range run.Members {
		if member.Stage != events.NoStage {
			stages[member.Stage] = append(stages[member.Stage], cluster)
		}
	}
	for i, clusters := range stages {
		slices.Sort(clusters)
		if spec := &run.Strategy.Stages[i]; spec.SortingLabelKey != "" {
			ranks := make(map[string]int, len(clusters))
			for _, name := range clusters {
				if c := s.Clusters[name]; c != nil {
					ranks[name], _ = rank(spec, c.Labels)
				}
			}
			slices.SortStableFunc(clusters, func(a, b string) int { return cmp.Compare(ranks[a], ranks[b]) })
		}
	}
	return stages
}
