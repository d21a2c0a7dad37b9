package scheduler

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
)

// matchesLabels leaves properties aside, since free capacity moves with every pod.
func (terms required) matchesLabels(c *state.Cluster) bool {
	return len(terms) == 0 || slices.ContainsFunc(terms, func(t term) bool { return t.labels.FirstUnmet(c.Labels) < 0 })
}

// Mismatches lists, sorted, the clusters on which a placement stays although
// their labels no longer match its required affinity.
func Mismatches(s *state.State, p *state.Placement) (clusters []string) {
	terms := newRequired(p.Spec.Policy)
	if len(terms) == 0 || p.SchedulePending() {
		return nil
	}
	for name, t := range p.Targets {
		if t.Scheduled() && !terms.matchesLabels(s.Clusters[name]) {
			clusters = append(clusters, name)
		}
	}
	slices.Sort(clusters)
	return clusters
}

// DescribeMismatches says in a line what Mismatches finds, or returns "".
func DescribeMismatches(s *state.State, p *state.Placement) string {
	return describeMismatches(s, p, Mismatches(s, p))
}

func describeMismatches(s *state.State, p *state.Placement, clusters []string) string {
	if len(clusters) == 0 {
		return ""
	}
	verb := "match the policy and still get"
	if len(clusters) == 1 {
		verb = "matches the policy and still gets"
	}
	return fmt.Sprintf("%s (%s)%s no longer %s every change; evict, or set policy.whenNoLongerMatching to Leave",
		clusters[0], newRequired(p.Spec.Policy).found(s.Clusters[clusters[0]]), prose.AndMore(len(clusters)-1), verb)
}

// MismatchCondition returns a condition while a placement has Mismatches. Its type
// lacks the prefix of the placement's kind.
func MismatchCondition(s *state.State, p *state.Placement) []metav1.Condition {
	clusters := Mismatches(s, p)
	if len(clusters) == 0 {
		return nil
	}
	var since time.Time
	for _, name := range clusters {
		since = display.Later(since, s.Objects[events.ClusterKey(name)].Time)
	}
	return []metav1.Condition{
		display.Condition("ClustersMatch", metav1.ConditionFalse, "ClusterRelabelled", describeMismatches(s, p, clusters), p.Generation, since),
	}
}

// leaves reports whether the policy or the Tenant lets go of a cluster because of its labels.
func (r *round) leaves(c *state.Cluster) bool {
	return r.bounds.Expels(c) || r.policy.LeavesMismatches() && !r.required.matchesLabels(c)
}

// leaveMismatches drops the clusters that the policy leaves, and returns the others.
func (r *round) leaveMismatches(scheduled []string) (staying []string) {
	var leaving []string
	for _, name := range scheduled {
		if r.leaves(r.s.Clusters[name]) {
			leaving = append(leaving, name)
		} else {
			staying = append(staying, name)
		}
	}
	r.drop(events.DropPolicy, leaving)
	return staying
}

// leaversOn lists the placements on a cluster that follow its labels.
func leaversOn(s *state.State, cluster string) (ids []string) {
	for _, id := range s.PlacementsOn(cluster) {
		if p := s.Placements[id]; p != nil && (p.Spec.Policy.LeavesMismatches() || tenancy.Of(s, id.Namespace()) != nil) {
			ids = append(ids, string(id))
		}
	}
	return ids
}
