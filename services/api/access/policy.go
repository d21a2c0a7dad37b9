// Package access decides who may do what on the hub.
//
// RBAC objects on the hub are cargo for the members. Only those labelled
// pennant.dev/hub-policy=true count here, and they mean what they mean in
// Kubernetes. One [Policy] serves HTTPS, the bus and every query.
package access

import (
	"context"
	"slices"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/placed"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// The kinds that policy is made of.
const (
	kindRole               = "Role"
	kindClusterRole        = "ClusterRole"
	kindRoleBinding        = "RoleBinding"
	kindClusterRoleBinding = "ClusterRoleBinding"
)

// Fold is what a Policy needs of a runner.
type Fold interface {
	Observe(notify func(*state.State, *state.Change)) (stop func())
	Sync(ctx context.Context) error
}

// Policy is the hub's roles and bindings, kept up with the log.
type Policy struct {
	fold Fold

	mu    sync.RWMutex
	roles map[events.Key][]rbacv1.PolicyRule
	// bindings are by namespace, with the cluster-wide ones under "".
	bindings map[string]map[events.Key]*rbacv1.RoleBinding
}

// New returns a policy that follows the fold for as long as that runs.
func New(fold Fold) *Policy {
	p := newPolicy(fold)
	fold.Observe(p.observe)
	return p
}

func newPolicy(fold Fold) *Policy {
	return &Policy{fold: fold, roles: map[events.Key][]rbacv1.PolicyRule{}, bindings: map[string]map[events.Key]*rbacv1.RoleBinding{}}
}

// Delegated lists, sorted, the namespaces in which a RoleBinding lets someone create objects.
func Delegated(s *state.State) (namespaces []string) {
	p := newPolicy(nil)
	p.observe(s, nil)
	creates := func(rule rbacv1.PolicyRule) bool {
		return slices.Contains(rule.Verbs, "create") || slices.Contains(rule.Verbs, rbacv1.VerbAll)
	}
	for namespace, bindings := range p.bindings {
		for _, binding := range bindings {
			if namespace != "" && slices.ContainsFunc(p.grant(binding.RoleRef, namespace).rules, creates) {
				namespaces = append(namespaces, namespace)
			}
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

func (p *Policy) observe(s *state.State, change *state.Change) {
	if change == nil {
		for _, kind := range []string{kindRole, kindClusterRole, kindRoleBinding, kindClusterRoleBinding} {
			for _, key := range s.OfKind(kind + "." + rbacv1.GroupName) {
				p.set(key, s.Objects[key])
			}
		}
		return
	}
	for _, c := range change.Objects {
		if c.Key.Group() == rbacv1.GroupName {
			p.set(c.Key, c.New)
		}
	}
}

// set records an RBAC object, which is nil if it was deleted.
func (p *Policy) set(key events.Key, o *state.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	namespace := key.Namespace()
	delete(p.roles, key)
	delete(p.bindings[namespace], key)
	if len(p.bindings[namespace]) == 0 {
		delete(p.bindings, namespace)
	}
	// A finalizer must not keep a grant alive.
	if o == nil || o.Deleting || !isPolicy(o.Labels) {
		return
	}
	// Each cluster-wide kind has the fields of its namespaced twin.
	switch key.Kind() {
	case kindRole, kindClusterRole:
		p.roles[key] = state.Decode[rbacv1.Role](o).Rules
	case kindRoleBinding, kindClusterRoleBinding:
		if p.bindings[namespace] == nil {
			p.bindings[namespace] = map[events.Key]*rbacv1.RoleBinding{}
		}
		p.bindings[namespace][key] = state.Decode[rbacv1.RoleBinding](o)
	}
}

func isPolicy(labels map[string]string) bool { return labels[placed.HubPolicyLabel] == "true" }

// rulesOf returns what a user holds in a namespace, or cluster-wide for "".
func (p *Policy) rulesOf(who user.Info, namespace string) (rules []rbacv1.PolicyRule) {
	if slices.Contains(who.GetGroups(), user.AllAuthenticated) {
		rules = append(rules, basicRules...)
	}
	for _, granted := range p.grantsOf(who, namespace) {
		rules = append(rules, granted.rules...)
	}
	return rules
}

// rulesForReserved is rulesOf, as the rules count for reserved rights.
func (p *Policy) rulesForReserved(who user.Info, namespace string) (rules []rbacv1.PolicyRule) {
	for _, granted := range p.grantsOf(who, namespace) {
		rules = append(rules, granted.forReserved()...)
	}
	return rules
}

func (p *Policy) grantsOf(who user.Info, namespace string) (grants []grant) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for _, scope := range slices.Compact([]string{"", namespace}) {
		for _, binding := range p.bindings[scope] {
			if slices.ContainsFunc(binding.Subjects, func(s rbacv1.Subject) bool { return names(s, scope, who) }) {
				grants = append(grants, p.grant(binding.RoleRef, scope))
			}
		}
	}
	return grants
}

// grant returns what a binding in a namespace gives. The caller holds p.mu.
func (p *Policy) grant(ref rbacv1.RoleRef, namespace string) grant {
	if rules, stored := p.roles[roleKey(ref, namespace)]; stored || ref.Kind != kindClusterRole {
		return grant{rules: rules, found: stored, wide: namespace == ""}
	}
	return grant{rules: builtin()[ref.Name], found: builtin()[ref.Name] != nil}
}

// roleKey is empty for a reference that a binding in that namespace cannot make.
func roleKey(ref rbacv1.RoleRef, namespace string) events.Key {
	switch {
	case ref.Kind == kindClusterRole:
		return events.NewKey(rbacv1.GroupName, kindClusterRole, "", ref.Name)
	case ref.Kind == kindRole && namespace != "":
		return events.NewKey(rbacv1.GroupName, kindRole, namespace, ref.Name)
	}
	return ""
}

// names reports whether the subject of a binding in a namespace is the user.
func names(subject rbacv1.Subject, namespace string, who user.Info) bool {
	switch subject.Kind {
	case rbacv1.UserKind:
		return subject.Name == who.GetName()
	case rbacv1.GroupKind:
		return slices.Contains(who.GetGroups(), subject.Name)
	case rbacv1.ServiceAccountKind:
		if subject.Namespace != "" {
			namespace = subject.Namespace
		}
		return namespace != "" && serviceaccount.MatchesUsername(namespace, subject.Name, who.GetName())
	}
	return false
}
