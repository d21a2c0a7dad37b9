package access

import (
	"context"
	"errors"
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// Admission returns the checks that authorization cannot make, because they
// depend on what an object holds.
func (p *Policy) Admission() admission.Interface { return checks{p} }

type checks struct{ policy *Policy }

func (checks) Handles(admission.Operation) bool { return true }

// Validate checks both versions of an RBAC object, so that the right to write
// cargo lets nobody add to the hub's policy, or take from it, what they lack.
func (c checks) Validate(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	err := confined(a.GetObject())
	if err == nil && a.GetKind().Group == rbacv1.GroupName {
		if err = c.policy.mayGrant(a.GetUserInfo(), a.GetObject(), true); err == nil {
			err = c.policy.mayGrant(a.GetUserInfo(), a.GetOldObject(), false)
		}
	}
	if err != nil {
		return admission.NewForbidden(a, err)
	}
	return nil
}

// mayGrant checks that a user holds all that a role or binding grants. The
// object is nil or cargo, being written, or being replaced or deleted.
func (p *Policy) mayGrant(who user.Info, obj runtime.Object, written bool) error {
	if obj == nil {
		return nil
	}
	m, err := meta.Accessor(obj)
	if err != nil || !isPolicy(m.GetLabels()) {
		return err
	}
	if role, ok := obj.(*rbacv1.ClusterRole); ok && written && role.AggregationRule != nil {
		return errors.New("the hub does not aggregate roles: list the rules instead of an aggregationRule")
	}
	if _, isClusterRole := obj.(*rbacv1.ClusterRole); isClusterRole && written && builtin()[m.GetName()] != nil {
		return errors.New("that is the name of a built-in role: bind it as it is, or give yours another name")
	}
	if isMaster(who) {
		return nil
	}
	switch o := obj.(type) {
	case *rbacv1.Role:
		return p.mayDefine(who, o.Namespace, rbacRule("escalate", kindRole, o.Name), grant{rules: o.Rules})
	case *rbacv1.ClusterRole:
		return p.mayDefine(who, "", rbacRule("escalate", kindClusterRole, o.Name), grant{rules: o.Rules, wide: true})
	case *rbacv1.RoleBinding:
		return p.mayBind(who, o.Namespace, o.RoleRef, written)
	case *rbacv1.ClusterRoleBinding:
		return p.mayBind(who, "", o.RoleRef, written)
	}
	return fmt.Errorf("a %T cannot be hub policy", obj)
}

func (p *Policy) mayBind(who user.Info, namespace string, ref rbacv1.RoleRef, written bool) error {
	bind := rbacRule("bind", ref.Kind, ref.Name)
	p.mu.RLock()
	granted := p.grant(ref, namespace)
	p.mu.RUnlock()
	// Whoever makes the role later would decide what this binding grants.
	if !granted.found && written && !p.holds(who, namespace, bind) {
		return fmt.Errorf("no %s %q is hub policy; apply it before its binding", ref.Kind, ref.Name)
	}
	return p.mayDefine(who, namespace, bind, granted)
}

// mayDefine passes a user who holds the rules, or else the exemption.
func (p *Policy) mayDefine(who user.Info, namespace string, exemption rbacv1.PolicyRule, granted grant) error {
	if p.holds(who, namespace, exemption) {
		return nil
	}
	if n := expansion(granted.rules); n > maxExpansion {
		return fmt.Errorf("the rules combine to %d permissions, and the limit is %d: use several roles", n, maxExpansion)
	}
	covered, missing := validation.Covers(p.rulesOf(who, namespace), granted.rules)
	if covered {
		covered, missing = validation.Covers(p.rulesForReserved(who, namespace), reservedIn(granted.forReserved()))
	}
	if covered {
		return nil
	}
	const shown = 5
	var texts []string
	for _, rule := range missing[:min(len(missing), shown)] {
		texts = append(texts, describe(rule))
	}
	if len(missing) > shown {
		texts = append(texts, fmt.Sprintf("and %d more", len(missing)-shown))
	}
	return fmt.Errorf("user %q cannot change hub policy that grants what they do not hold: %s", who.GetName(), strings.Join(texts, ", "))
}

// maxExpansion bounds the work of a comparison, which spells out every
// combination of a rule's lists.
const maxExpansion = 100_000

func expansion(rules []rbacv1.PolicyRule) int64 {
	var n float64 // the product of four lengths can pass any integer type
	for _, r := range rules {
		targets := float64(len(r.APIGroups)) * float64(len(r.Resources)) * float64(max(1, len(r.ResourceNames)))
		n += float64(max(1, len(r.Verbs))) * (targets + float64(len(r.NonResourceURLs)))
	}
	return int64(min(n, 1<<62))
}

func rbacRule(verb, kind, name string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{
		Verbs: []string{verb}, APIGroups: []string{rbacv1.GroupName},
		Resources: []string{strings.ToLower(kind) + "s"}, ResourceNames: []string{name},
	}
}

// describe puts a rule with one entry in each list into words.
func describe(rule rbacv1.PolicyRule) string {
	target := strings.Join(rule.NonResourceURLs, "") + strings.Join(rule.Resources, "")
	if group := strings.Join(rule.APIGroups, ""); group != "" {
		target += "." + group
	}
	return strings.Join(append([]string{strings.Join(rule.Verbs, ""), target}, rule.ResourceNames...), " ")
}
