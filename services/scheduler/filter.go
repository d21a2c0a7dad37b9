package scheduler

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Rule names what excluded a cluster.
type Rule string

// The rules, in the order in which they are tried.
const (
	RuleTenant      Rule = "tenant"
	RuleNames       Rule = "clusterNames"
	RuleAffinity    Rule = "affinity"
	RuleEligibility Rule = "eligibility"
	RuleNamespace   Rule = "namespace"
	RuleTaints      Rule = "taints"
	RuleAPIs        Rule = "APIs"
	RuleSpread      Rule = "spread"
	RuleRank        Rule = "rank"
)

// Reasons that more than one place gives or looks for.
const (
	notMember     = "not a member of the fleet"
	notServed     = "does not serve "
	otherReasons  = "other reasons"
	noReplacement = "silent, with no cluster to replace it"
)

// unhealthyGrace is how long a cluster whose API server is not ready can still be picked.
const unhealthyGrace = 5 * time.Minute

// filters give a reason to exclude a cluster, or "". A reason says nothing that
// is particular to the cluster, so that it can be counted.
var filters = []struct {
	rule   Rule
	reason func(*round, *state.Cluster) string
}{
	{RuleAffinity, func(r *round, c *state.Cluster) string { return r.required.unmet(c) }},
	{RuleEligibility, (*round).ineligible},
	{RuleNamespace, (*round).namespaceMissing},
	{RuleTaints, (*round).untolerated},
	{RuleAPIs, (*round).unserved},
}

// exclude returns the first rule that excludes a cluster, and its reason.
func (r *round) exclude(c *state.Cluster, target *state.Target) (Rule, string) {
	if r.outOfBounds(c, target) {
		return RuleTenant, r.bounds.Refusal()
	}
	// A policy edit must not evict a cluster for what happened to it since it
	// was picked: only the affinity that the edit asks for can. The same goes for
	// an edit that takes back an earlier one.
	if r.edited && target != nil && (target.Scheduled() || target.Dropped == events.DropPolicy) {
		if target.Scheduled() && !r.newAffinity && !r.leaves(c) {
			return "", ""
		}
		return RuleAffinity, r.required.unmet(c)
	}
	for _, filter := range filters {
		if reason := filter.reason(r, c); reason != "" {
			return filter.rule, reason
		}
	}
	return "", ""
}

func (r *round) ineligible(c *state.Cluster) string {
	switch {
	case c.Deleting:
		return "leaving the fleet"
	case c.Joined.IsZero():
		return "not joined yet"
	case !c.Lost.IsZero():
		return "silent"
	case c.Held:
		return "held until an operator resumes it"
	case !c.Reachable():
		return "its agent's release is too far from the hub's"
	case !c.Facts.Healthy && r.now.Sub(c.HealthSince) > unhealthyGrace:
		return "unhealthy for over 5 minutes"
	}
	return ""
}

// namespaceMissing is for a ResourcePlacement, which never creates its namespace.
func (r *round) namespaceMissing(c *state.Cluster) string {
	if name := r.p.ID.Namespace(); name != "" && r.policy.Type() != placement.PickFixed && c.Facts.LacksNamespace(name) {
		return "has no namespace " + name
	}
	return ""
}

func (r *round) untolerated(c *state.Cluster) string {
	if r.policy.Type() == placement.PickFixed {
		return ""
	}
	for _, taint := range c.Spec.Taints {
		if tolerated(r.policy, taint) {
			continue
		}
		switch {
		case taint == cluster.Cordon:
			return "cordoned"
		case taint.Value == "":
			return "taint " + taint.Key + " is not tolerated"
		}
		return "taint " + taint.Key + "=" + taint.Value + " is not tolerated"
	}
	return ""
}

func tolerated(policy *placement.Policy, taint cluster.Taint) bool {
	return slices.ContainsFunc(policy.Tolerations, func(t placement.Toleration) bool { return tolerates(t, taint) })
}

func tolerates(t placement.Toleration, taint cluster.Taint) bool {
	if t.Effect != "" && t.Effect != taint.Effect {
		return false
	}
	if t.Operator == corev1.TolerationOpExists {
		return t.Key == "" || t.Key == taint.Key
	}
	return t.Key == taint.Key && t.Value == taint.Value
}

func (r *round) unserved(c *state.Cluster) string {
	if r.needs == nil {
		r.needs = newNeeds(r.s, r.p)
	}
	return r.needs.unmet(c)
}
