package scheduler

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/scheduler/facts"
)

// round is one scheduling of one placement.
type round struct {
	s      *state.State
	p      *state.Placement
	now    time.Time
	policy *placement.Policy
	digest events.Digest
	// edited is set if the policy changed, so that every cluster is judged afresh.
	edited bool
	// newAffinity is set if the edit changed the required affinity.
	newAffinity bool
	required    required
	needs       *needs
	// bounds is nil unless the placement is a tenant's.
	bounds *tenancy.Bounds

	// kept holds the clusters that stay without being judged, and picked the
	// ones that this round chose.
	kept    []string
	picked  []candidate
	removed []events.Drop
	// rejected counts the clusters that each reason excluded.
	rejected map[string]int
	// silent holds the milliseconds for which clusters have waited for a failover,
	// and lapped is set if it is time to record them.
	silent map[string]int64
	lapped bool
	// unmet is set if a place is empty, or held by a cluster that should be replaced.
	unmet  bool
	result decide.Result
}

func newRound(s *state.State, p *state.Placement, now time.Time) *round {
	policy := p.Spec.Policy
	if policy == nil {
		policy = &placement.Policy{}
	}
	r := &round{s: s, p: p, now: now, policy: policy, digest: p.Schedule.Policy, required: newRequired(policy), rejected: map[string]int{}}
	r.bounds = tenancy.BoundsOf(s, p)
	if p.SchedulePending() {
		r.digest = sumPolicy(*policy)
	}
	r.edited = r.digest != p.Schedule.Policy
	r.newAffinity = r.edited && !reflect.DeepEqual(facts.Of(s).Policies.Last(p.ID).Required(), policy.Required())
	return r
}

// sumPolicy leaves out the fields that can change without any cluster being judged afresh.
func sumPolicy(policy placement.Policy) events.Digest {
	policy.PlacementType, policy.NumberOfClusters, policy.Failover, policy.WhenNoLongerMatching = policy.Type(), nil, nil, ""
	policy.Replicas, policy.Rebalance = nil, nil
	text, _ := json.Marshal(policy) // it holds nothing that can fail
	return events.Sum(text)
}

func (r *round) run() {
	scheduled := r.p.Scheduled()
	if !r.edited {
		scheduled = r.leaveMismatches(scheduled)
		r.kept = scheduled
	}
	if r.policy.Failover != nil {
		r.timeSilences(scheduled)
	}
	switch r.policy.Type() {
	case placement.PickN:
		r.pickN()
	case placement.PickFixed:
		r.picked = r.candidates(slices.Sorted(slices.Values(r.policy.ClusterNames)))
		r.unmet = r.size() < len(r.policy.ClusterNames)
	default:
		r.picked = r.candidates(r.shortlist())
	}
	if r.edited {
		again := make(map[string]bool, len(r.picked))
		for _, c := range r.picked {
			again[c.Name] = true
		}
		r.drop(events.DropPolicy, slices.DeleteFunc(scheduled, func(name string) bool { return again[name] }))
	}
}

func (r *round) size() int { return len(r.kept) + len(r.picked) }

func (r *round) pickN() {
	wanted, _ := r.policy.Wanted()
	overdue := r.setOverdueAside()
	if r.p.RebalancePending() && !r.edited {
		r.pickAfresh(wanted)
	} else if len(r.kept) < wanted {
		r.pickBest(r.candidates(r.shortlist()), wanted-len(r.kept))
	}
	r.unmet = r.size() < wanted
	// A lost cluster is given up only when another takes its place.
	spare := min(len(overdue), max(0, wanted-r.size()))
	r.kept = append(r.kept, overdue[:spare]...)
	r.drop(events.DropFailover, overdue[spare:])
	for range spare {
		r.rejected[noReplacement]++
	}
	if excess := len(r.kept) - wanted; excess > 0 {
		r.scaleDown(excess)
	}
}

func (r *round) drop(reason events.DropReason, clusters []string) {
	if len(clusters) > 0 {
		r.removed = append(r.removed, events.Drop{Reason: reason, Clusters: slices.Sorted(slices.Values(clusters))})
	}
}

// shortlist returns the clusters worth judging. Where the affinity starts by
// asking for a label, it counts the others as rejected without a look at each.
func (r *round) shortlist() []string {
	if r.bounds != nil {
		return r.withinBounds()
	}
	all := r.s.ClusterNames()
	if len(r.required) != 1 || len(r.required[0].labels) == 0 || r.required[0].labels[0].Operator != metav1.LabelSelectorOpIn {
		return all
	}
	first := r.required[0].labels[0]
	// A cluster that was picked may stay without the label.
	names := slices.AppendSeq(r.s.ClustersLabelled(first.Key, first.Values), maps.Keys(r.p.Targets))
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) < len(all) {
		r.rejected[first.Unmet()] += len(all) - len(names)
	}
	return names
}

// candidates returns the named clusters that are to be judged and pass every filter.
func (r *round) candidates(names []string) (passed []candidate) {
	for _, name := range names {
		c, target := r.s.Clusters[name], r.p.Targets[name]
		if target != nil && target.Scheduled() && !r.edited {
			continue
		}
		if c == nil {
			r.rejected[r.whyAbsent(name).Reason]++
		} else if _, reason := r.exclude(c, target); reason != "" {
			r.rejected[reason]++
		} else {
			passed = append(passed, candidate{Cluster: c, holds: target != nil})
		}
	}
	return passed
}

func (r *round) event() *events.Scheduled {
	d := &events.Scheduled{PlacementRef: r.p.Ref(), Generation: r.p.Generation, Policy: r.digest, Removed: r.removed, SilentMillis: r.silent}
	var bounded bool
	d.Wanted, bounded = r.policy.Wanted()
	if !bounded {
		d.Wanted = r.size()
	}
	if r.unmet || !bounded {
		d.Rejected = Count(r.rejected)
	}
	slices.SortFunc(r.picked, func(a, b candidate) int { return cmp.Or(compareScores(b.score, a.score), cmp.Compare(a.Name, b.Name)) })
	for i, c := range r.picked {
		if i == 0 || c.score != r.picked[i-1].score {
			d.Picked = append(d.Picked, events.Pick{Score: c.score})
		}
		pick := &d.Picked[len(d.Picked)-1]
		pick.Clusters = append(pick.Clusters, c.Name)
	}
	return d
}

// maxReasons bounds a decision's size when each cluster has a reason of its own.
const maxReasons = 10

// Count lists the commonest reasons first, and sums the rarest in one entry.
func Count(reasons map[string]int) (rejections []events.Rejection) {
	for _, reason := range state.SortedKeys(reasons) {
		rejections = append(rejections, events.Rejection{Reason: reason, Count: reasons[reason]})
	}
	slices.SortStableFunc(rejections, func(a, b events.Rejection) int { return cmp.Compare(b.Count, a.Count) })
	if len(rejections) <= maxReasons {
		return rejections
	}
	others := events.Rejection{Reason: otherReasons}
	for _, rare := range rejections[maxReasons-1:] {
		others.Count += rare.Count
	}
	return append(rejections[:maxReasons-1], others)
}
