package access

import (
	"context"
	"fmt"

	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// listingAuthorizer also answers `kubectl auth can-i --list`.
type listingAuthorizer struct {
	authorizer.AuthorizerFunc
	policy *Policy
}

// RulesFor implements authorizer.RuleResolver.
func (l listingAuthorizer) RulesFor(ctx context.Context, who user.Info, namespace string) (
	resources []authorizer.ResourceRuleInfo, paths []authorizer.NonResourceRuleInfo, incomplete bool, _ error,
) {
	if err := l.policy.fold.Sync(ctx); err != nil {
		return nil, nil, true, fmt.Errorf("read the hub's policy: %w", err)
	}
	if isMaster(who) {
		all := []string{"*"}
		resources = append(resources, &authorizer.DefaultResourceRuleInfo{Verbs: all, APIGroups: all, Resources: all})
		paths = append(paths, &authorizer.DefaultNonResourceRuleInfo{Verbs: all, NonResourceURLs: all})
	}
	for _, rule := range l.policy.rulesOf(who, namespace) {
		if len(rule.Resources) > 0 {
			resources = append(resources, &authorizer.DefaultResourceRuleInfo{
				Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames,
			})
		}
	}
	// A binding in a namespace grants no path.
	for _, rule := range l.policy.rulesOf(who, "") {
		if len(rule.NonResourceURLs) > 0 {
			paths = append(paths, &authorizer.DefaultNonResourceRuleInfo{Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs})
		}
	}
	return resources, paths, false, nil
}
