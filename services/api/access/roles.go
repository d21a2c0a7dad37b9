package access

import (
	_ "embed"
	"slices"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

//go:embed roles.yaml
var builtinText []byte

// builtin returns the rules of each built-in ClusterRole by its name.
var builtin = sync.OnceValue(func() (roles map[string][]rbacv1.PolicyRule) {
	if err := yaml.UnmarshalStrict(builtinText, &roles); err != nil {
		panic(err) // The file is part of the binary, so only a broken build can fail.
	}
	return roles
})

var writeVerbs = []string{"create", "update", "patch", "delete", "deletecollection"}

// reserved are the rights that a "*" among a rule's resources gives only in a user's own
// role that is bound cluster-wide. The first two are the walls of a namespace, which
// "everything in this namespace" should not include.
var reserved = []rbacv1.PolicyRule{
	{Verbs: writeVerbs, APIGroups: []string{""}, Resources: []string{"namespaces", "resourcequotas", "limitranges"}},
	{Verbs: writeVerbs, APIGroups: []string{placement.Group}, Resources: []string{"approvalrequests/status"}},
	{Verbs: []string{"get"}, APIGroups: []string{pennant.Group}, Resources: []string{"logs/backup"}},
}

func covers(held []rbacv1.PolicyRule, rule rbacv1.PolicyRule) bool {
	covered, _ := validation.Covers(held, []rbacv1.PolicyRule{rule})
	return covered
}

// grant is the rules of a role, as one binding gives them.
type grant struct {
	rules []rbacv1.PolicyRule
	// found is set if the role exists, and wide if its wildcards give reserved rights too.
	found, wide bool
}

// forReserved returns the rules as they count for reserved rights.
func (g grant) forReserved() (named []rbacv1.PolicyRule) {
	if g.wide {
		return g.rules
	}
	for _, rule := range g.rules {
		rule.Resources = slices.DeleteFunc(slices.Clone(rule.Resources), func(r string) bool { return r == rbacv1.ResourceAll })
		named = append(named, rule)
	}
	return named
}

// reservedIn spells out the reserved rights that some rules give.
func reservedIn(rules []rbacv1.PolicyRule) (given []rbacv1.PolicyRule) {
	for _, group := range reserved {
		for _, right := range validation.BreakdownRule(group) {
			for _, rule := range rules {
				names := rule.ResourceNames
				rule.ResourceNames = nil
				if covers([]rbacv1.PolicyRule{rule}, right) {
					given = append(given, rbacv1.PolicyRule{Verbs: right.Verbs, APIGroups: right.APIGroups, Resources: right.Resources, ResourceNames: names})
				}
			}
		}
	}
	return given
}
