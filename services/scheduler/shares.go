package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// WorkloadShares says how one workload is divided.
type WorkloadShares struct {
	Workload events.Key `json:"workload"`
	Replicas int32      `json:"replicas"`
	events.Shortfall
	Clusters []ClusterShare `json:"clusters"`
}

// ClusterShare is one picked cluster's part in a division.
type ClusterShare struct {
	Cluster string `json:"cluster"`
	// Weight is set for Weighted.
	Weight *int32 `json:"weight,omitempty"`
	// Room is how many more replicas fit. It is absent if the cluster has not reported.
	Room  *int32 `json:"room,omitempty"`
	Share int32  `json:"share"`
	// Sent is the count that the cluster was last sent, if it was sent the workload, and Ready whether that many are available.
	Sent  *int32 `json:"sent,omitempty"`
	Ready bool   `json:"ready,omitempty"`
	// Note says why the cluster takes no more replicas.
	Note string `json:"note,omitempty"`
}

// Shares explains the division of each workload of a placement's newest revision.
func Shares(s *state.State, p *state.Placement, now time.Time) (all []WorkloadShares) {
	if !p.Spec.Policy.Divides() || p.Newest() == nil {
		return nil
	}
	d := newRound(s, p, now).newDivider()
	for _, w := range d.workloadsOf(p.Newest()) {
		division := p.Dividing.Divisions[divisionID(w)]
		if division == nil {
			continue // The scheduler has yet to answer.
		}
		explained := WorkloadShares{Workload: w.Key, Replicas: w.Replicas(), Shortfall: division.Shortfall}
		sp := d.newSplit(p.Newest(), w)
		for _, slot := range sp.slots[:len(d.clusters)] {
			explained.Clusters = append(explained.Clusters, sp.explain(slot, division))
		}
		all = append(all, explained)
	}
	return all
}

func (sp *split) explain(s slot, division *state.Division) ClusterShare {
	explained := ClusterShare{Cluster: s.Name, Share: division.Share(s.Name), Note: s.closed}
	if sp.policy.Replicas.Division == placement.Weighted {
		explained.Weight = new(s.weight)
	}
	if s.manifest != "" && len(s.Facts.Nodes)+len(s.Facts.Available) > 0 {
		explained.Room = new(max(0, sp.capacity(s)-explained.Share))
	}
	if sp.p.Variants[s.target.Variant].DigestOf(sp.w.Key) != "" {
		explained.Sent = new(sp.p.Sent(s.Name, division))
		explained.Ready = sp.rollout.Ready(s.Cluster, s.target, sp.w.Key)
	}
	return explained
}

// Unplaced counts the replicas of a revision that no cluster has. Those include a Job's that were cut short on a cluster that is gone.
func Unplaced(p *state.Placement, revision int) (n int) {
	for _, division := range p.Dividing.Of(revision) {
		n += int(division.Unplaced)
		if division.Started == "" {
			continue
		}
		for name, share := range division.Counts[0].Shares {
			if p.Targets[name] == nil && !division.HasFinished(name) {
				n += int(share)
			}
		}
	}
	return n
}

// DescribeShortfalls says in a line how the shares of a revision fall short of the policy, or returns "".
func DescribeShortfalls(s *state.State, p *state.Placement, revision int) string {
	var parts []string
	for _, division := range p.Dividing.Of(revision) {
		why := division.Why
		if why == "" {
			why = stranded(s, p, division)
		}
		if why != "" {
			parts = append(parts, string(division.Workload())+": "+why)
		}
	}
	const listed = 3
	return strings.Join(parts[:min(len(parts), listed)], "; ") + prose.AndMore(len(parts)-listed)
}

// stranded names the shares that nothing will move: those of lost clusters if there is no
// failover, and a Job's unfinished parts on clusters that no longer have the placement.
func stranded(s *state.State, p *state.Placement, division *state.Division) string {
	var lost, gone []string
	var replicas int
	for name, share := range division.Counts[0].Shares {
		switch {
		case division.HasFinished(name):
		case p.Targets[name] == nil:
			gone = append(gone, name)
		case !s.Clusters[name].Lost.IsZero():
			lost, replicas = append(lost, name), replicas+int(share)
		}
	}
	if len(gone) > 0 && !p.Pending() {
		slices.Sort(gone)
		return "it has left " + prose.First(3, gone) + " before that part had finished"
	}
	if len(lost) == 0 || p.Spec.Policy != nil && p.Spec.Policy.Failover != nil {
		return ""
	}
	slices.Sort(lost)
	return fmt.Sprintf("%s on silent %s; set policy.failover, or run pennant rebalance %s", prose.Count(replicas, "replica"), prose.First(3, lost), p.ID)
}

// DivisionCondition returns a condition for a placement whose replicas are divided. Its type lacks the prefix of the placement's kind.
func DivisionCondition(s *state.State, p *state.Placement, revision int) []metav1.Condition {
	if !p.Spec.Policy.Divides() {
		return nil
	}
	c := display.Condition("ReplicasDivided", metav1.ConditionTrue, "ReplicasDivided",
		"divided "+prose.Count(len(p.Dividing.Revisions[revision]), "workload"), p.Generation, p.Dividing.Time)
	if p.Pending() {
		c.Status, c.Reason, c.Message = metav1.ConditionUnknown, "DivisionPending", "the scheduler has yet to answer"
	} else if why := DescribeShortfalls(s, p, revision); why != "" {
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, "DivisionUnfulfilled", why
	}
	return []metav1.Condition{c}
}
