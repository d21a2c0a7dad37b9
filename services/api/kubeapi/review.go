package kubeapi

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
)

// review is a question that is posted and answered, never stored.
type review struct{}

func (review) NamespaceScoped() bool { return false }
func (review) Destroy()              {}

// accessReview answers `kubectl auth can-i`.
type accessReview struct {
	review
	authorize authorizer.AuthorizerFunc
}

func (accessReview) New() runtime.Object     { return &authorizationv1.SelfSubjectAccessReview{} }
func (accessReview) GetSingularName() string { return "selfsubjectaccessreview" }

func (r accessReview) Create(ctx context.Context, obj runtime.Object, _ rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	question := obj.(*authorizationv1.SelfSubjectAccessReview)
	var a authorizer.AttributesRecord
	if q := question.Spec.ResourceAttributes; q != nil {
		a = authorizer.AttributesRecord{ResourceRequest: true, Verb: q.Verb, Namespace: q.Namespace, Name: q.Name,
			APIGroup: q.Group, APIVersion: q.Version, Resource: q.Resource, Subresource: q.Subresource}
	} else if q := question.Spec.NonResourceAttributes; q != nil {
		a = authorizer.AttributesRecord{Verb: q.Verb, Path: q.Path}
	} else {
		return nil, apierrors.NewBadRequest("spec needs resourceAttributes or nonResourceAttributes")
	}
	a.User, _ = request.UserFrom(ctx)
	decision, reason, err := r.authorize(ctx, a)
	question.Status = authorizationv1.SubjectAccessReviewStatus{
		Allowed: decision == authorizer.DecisionAllow, Denied: decision == authorizer.DecisionDeny, Reason: reason,
	}
	return question, err
}

// rulesReview answers `kubectl auth can-i --list`.
type rulesReview struct {
	review
	rules authorizer.RuleResolver
}

func (rulesReview) New() runtime.Object     { return &authorizationv1.SelfSubjectRulesReview{} }
func (rulesReview) GetSingularName() string { return "selfsubjectrulesreview" }

func (r rulesReview) Create(ctx context.Context, obj runtime.Object, _ rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	question := obj.(*authorizationv1.SelfSubjectRulesReview)
	who, _ := request.UserFrom(ctx)
	resources, paths, incomplete, err := r.rules.RulesFor(ctx, who, question.Spec.Namespace)
	question.Status = authorizationv1.SubjectRulesReviewStatus{Incomplete: incomplete}
	for _, rule := range resources {
		question.Status.ResourceRules = append(question.Status.ResourceRules, authorizationv1.ResourceRule{
			Verbs: rule.GetVerbs(), APIGroups: rule.GetAPIGroups(), Resources: rule.GetResources(), ResourceNames: rule.GetResourceNames(),
		})
	}
	for _, rule := range paths {
		question.Status.NonResourceRules = append(question.Status.NonResourceRules, authorizationv1.NonResourceRule{
			Verbs: rule.GetVerbs(), NonResourceURLs: rule.GetNonResourceURLs(),
		})
	}
	return question, err
}

// selfReview answers `kubectl auth whoami`.
type selfReview struct{ review }

func (selfReview) New() runtime.Object     { return &authenticationv1.SelfSubjectReview{} }
func (selfReview) GetSingularName() string { return "selfsubjectreview" }

func (selfReview) Create(ctx context.Context, _ runtime.Object, _ rest.ValidateObjectFunc, _ *metav1.CreateOptions) (runtime.Object, error) {
	answer := &authenticationv1.SelfSubjectReview{}
	if u, ok := request.UserFrom(ctx); ok {
		answer.Status.UserInfo = authenticationv1.UserInfo{Username: u.GetName(), UID: u.GetUID(), Groups: u.GetGroups()}
	}
	return answer, nil
}
