package access

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// basicRules are held by every authenticated user.
var basicRules = []rbacv1.PolicyRule{
	{Verbs: []string{"get"}, NonResourceURLs: []string{"/api", "/api/*", "/apis", "/apis/*", "/openapi", "/openapi/*", "/version", "/version/"}},
	{Verbs: []string{"create"}, APIGroups: []string{"authorization.k8s.io"}, Resources: []string{"selfsubjectaccessreviews", "selfsubjectrulesreviews"}},
	{Verbs: []string{"create"}, APIGroups: []string{"authentication.k8s.io"}, Resources: []string{"selfsubjectreviews"}},
}

// Authorizer returns the policy in the form that the API server takes.
func (p *Policy) Authorizer() authorizer.Authorizer { return listingAuthorizer{p.authorize, p} }

func (p *Policy) authorize(ctx context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
	who := a.GetUser()
	if who == nil {
		return authorizer.DecisionNoOpinion, "", nil
	}
	if isMaster(who) {
		return authorizer.DecisionAllow, "", nil
	}
	// A grant or a revocation that another replica acknowledged counts here at
	// once. Paths go by what is known, so that /metrics outlives a lost quorum.
	if a.IsResourceRequest() {
		if err := p.fold.Sync(ctx); err != nil {
			return authorizer.DecisionNoOpinion, "", fmt.Errorf("read the hub's policy: %w", err)
		}
	}
	if p.holds(who, a.GetNamespace(), ruleFor(a)) {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionNoOpinion, "", nil
}

func isMaster(who user.Info) bool {
	return slices.Contains(who.GetGroups(), user.SystemPrivilegedGroup)
}

func (p *Policy) holds(who user.Info, namespace string, rule rbacv1.PolicyRule) bool {
	if covers(reserved, rule) {
		return covers(p.rulesForReserved(who, namespace), rule)
	}
	return covers(p.rulesOf(who, namespace), rule)
}

// ruleFor returns the narrowest rule that allows a request.
func ruleFor(a authorizer.Attributes) rbacv1.PolicyRule {
	rule := rbacv1.PolicyRule{Verbs: []string{a.GetVerb()}}
	if !a.IsResourceRequest() {
		rule.NonResourceURLs = []string{a.GetPath()}
		return rule
	}
	resource := a.GetResource()
	if a.GetSubresource() != "" {
		resource += "/" + a.GetSubresource()
	}
	rule.APIGroups, rule.Resources = []string{a.GetAPIGroup()}, []string{resource}
	if a.GetName() != "" {
		rule.ResourceNames = []string{a.GetName()}
	}
	return rule
}
