package scheduler

import "github.com/pennant-fleet/pennant/services/internal/engine/state"

// withinBounds leaves out the clusters that a tenant's placement may not use and is
// not on. They are not even counted, since a count would tell of their labels.
func (r *round) withinBounds() (names []string) {
	for _, name := range r.s.ClusterNames() {
		if r.p.Targets[name] != nil || r.bounds.Allows(r.s.Clusters[name]) {
			names = append(names, name)
		}
	}
	return names
}

// outOfBounds reports whether a placement's Tenant, or its lack of one, keeps it from a cluster. Both may be nil.
func (r *round) outOfBounds(c *state.Cluster, target *state.Target) bool {
	if c != nil && target != nil && target.Scheduled() {
		return r.bounds.Expels(c)
	}
	return !r.bounds.Allows(c)
}

// whyAbsent explains a name that no cluster has. A tenant gets the same answer as for another tenant's cluster.
func (r *round) whyAbsent(name string) Choice {
	if r.bounds != nil {
		return Choice{Cluster: name, Rule: RuleTenant, Reason: r.bounds.Refusal()}
	}
	return Choice{Cluster: name, Rule: RuleEligibility, Reason: notMember}
}
