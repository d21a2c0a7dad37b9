package query

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// deeds says what a permission is for, where its resource does not stand for a kind of object.
var deeds = map[string]string{
	"get logs":                              "read the log",
	"update logs":                           "change the log's feature level or its processes",
	"delete logs":                           "compact the log",
	"get logs/backup":                       "take a backup",
	"get memberclusters/stream":             "follow the stream of clusters",
	"create memberclusters/token":           "issue a join token for clusters",
	"create maintenancewindows/hotfix":      "let a hotfix pass windows and freezes",
	"get resourcesnapshots":                 "read the manifests of placements",
	"get clusterresourcesnapshots":          "read the manifests of cluster-wide placements",
	"update approvalrequests/status":        "approve stages",
	"update clusterapprovalrequests/status": "approve stages",
}

var (
	verbs = map[string]string{"get": "read", "update": "change", "patch": "change"}
	nouns = map[string]string{
		"memberclusters":                    "clusters",
		"resourceplacements":                "placements",
		"clusterresourceplacements":         "cluster-wide placements",
		"clusterresourceplacementevictions": "evictions",
		"clusterbundles":                    "cluster-wide bundles",
		"rollouts":                          "upgrades",
		"rolloutsequences":                  "upgrade sequences",
	}
)

// denial matches how Kubernetes' own handlers refuse a request.
var denial = regexp.MustCompile(`\S+ (?:"([^"]*)" )?is forbidden: User "([^"]*)" cannot (\w+) resource "([^"]*)" in API group "([^"]*)" (?:in the namespace "([^"]*)"|at the cluster scope)`)

// Reworded puts a refusal by the Kubernetes API, anywhere in a text, into the words of Refusal.
func Reworded(text string) string {
	return denial.ReplaceAllStringFunc(text, func(found string) string {
		part := denial.FindStringSubmatch(found)
		return Permission{Name: part[1], Verb: part[3], Resource: part[4], Group: part[5], Namespace: part[6]}.Refusal(part[2], nil).Error()
	})
}

// Refusal is the error for a user who lacks the permission. It says in plain words what
// they may not do, and then the rule that an administrator would have to grant. The cause
// is the authorizer's error, if it had one.
func (p Permission) Refusal(user string, cause error) *apierrors.StatusError {
	resource := schema.GroupResource{Group: p.Group, Resource: path.Join(p.Resource, p.Subresource)}
	deed := cmp.Or(deeds[p.Verb+" "+resource.Resource], cmp.Or(verbs[p.Verb], p.Verb)+" "+cmp.Or(nouns[resource.Resource], resource.Resource))
	if p.Name != "" {
		deed += fmt.Sprintf(" named %q", p.Name)
	}
	if p.Namespace != "" {
		deed += " in the namespace " + p.Namespace
	}
	rule := strings.TrimSuffix(fmt.Sprintf("%s on %s in the group %s", p.Verb, resource.Resource, p.Group), " in the group ")
	refusal := apierrors.NewForbidden(resource, p.Name, nil)
	refusal.ErrStatus.Message = fmt.Sprintf("forbidden: user %q may not %s; that needs a role with %s", user, deed, rule)
	if cause != nil {
		refusal.ErrStatus.Message += ": " + cause.Error()
	}
	return refusal
}
