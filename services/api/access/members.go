package access

import (
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// MembersGroup is the API group of the rules that let users read members. Their
// resources are those on a member, and their resourceNames are clusters.
const MembersGroup = "members.pennant.dev"

// MemberRead is a verb on a resource in one cluster.
type MemberRead struct {
	Cluster string
	// Namespace is empty for all namespaces, and for a resource that has none.
	Namespace string
	// Resource is spelt as in a role: pods, pods/log or deployments.apps.
	Verb, Resource string
}

// CheckMemberRead returns nil if a user may make a read. A right that is held only
// in the namespace counts on the clusters that a Tenant gives that namespace.
// The error does not tell whether the cluster exists.
func (p *Policy) CheckMemberRead(s *state.State, who user.Info, read MemberRead) error {
	rule := rbacv1.PolicyRule{
		Verbs: []string{read.Verb}, APIGroups: []string{MembersGroup}, Resources: []string{read.Resource}, ResourceNames: []string{read.Cluster},
	}
	switch {
	case isMaster(who) || p.holds(who, "", rule):
		return nil
	case read.Namespace == "":
		return wire.Forbid("user %q may not %s %s across cluster %s", who.GetName(), read.Verb, read.Resource, read.Cluster)
	case !p.holds(who, read.Namespace, rule):
		return wire.Forbid("user %q may not %s %s in namespace %s on cluster %s", who.GetName(), read.Verb, read.Resource, read.Namespace, read.Cluster)
	case !tenancy.MayUse(s, read.Namespace, read.Cluster):
		return wire.Forbid("no Tenant gives namespace %s the cluster %s", read.Namespace, read.Cluster)
	}
	return nil
}

// ReadsMember reports whether a user may read anything at all on a cluster.
func (p *Policy) ReadsMember(s *state.State, who user.Info, cluster string) bool {
	reads := func(rule rbacv1.PolicyRule) bool {
		return (slices.Contains(rule.APIGroups, MembersGroup) || slices.Contains(rule.APIGroups, rbacv1.APIGroupAll)) &&
			(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, cluster))
	}
	if isMaster(who) || slices.ContainsFunc(p.rulesOf(who, ""), reads) {
		return true
	}
	p.mu.RLock()
	namespaces := slices.Collect(maps.Keys(p.bindings))
	p.mu.RUnlock()
	return slices.ContainsFunc(namespaces, func(namespace string) bool {
		return slices.ContainsFunc(p.rulesOf(who, namespace), reads) && tenancy.MayUse(s, namespace, cluster)
	})
}
