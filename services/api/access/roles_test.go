package access_test

import (
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/services/hub/hubtest"
)

// can takes "VERB RESOURCE[.GROUP][/SUBRESOURCE] [NAMESPACE]".
func (u *user) can(t *testing.T, request string) bool {
	words := append(strings.Fields(request), "")
	resource, subresource, _ := strings.Cut(words[1], "/")
	resource, group, _ := strings.Cut(resource, ".")
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
		Verb: words[0], Group: group, Resource: resource, Subresource: subresource, Namespace: words[2],
	}}}
	return must(u.AuthorizationV1().SelfSubjectAccessReviews().Create(t.Context(), review, metav1.CreateOptions{}))(t).Status.Allowed
}

func TestBuiltInRoles(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	admin := connect(t, h.Kubeconfig)
	admin.mustApply(t, namespace("shop"), role("", "all", everything), binding("shop", "owner", "ClusterRole/all", "User/owner"))
	users := map[string]*user{"owner": newUser(t, h, "owner")}
	for name, scope := range map[string]string{"viewer": "", "developer": "shop", "approver": "shop", "auditor": "", "operator": ""} {
		admin.mustApply(t, binding(scope, name, `ClusterRole/"pennant:`+name+`"`, "User/"+name))
		users[name] = newUser(t, h, name)
	}
	const fleet = ".placement.kubernetes-fleet.io"
	for request, allowed := range map[string]string{
		"list resourceplacements" + fleet + " shop":       "viewer developer approver auditor operator owner",
		"list memberclusters.cluster.kubernetes-fleet.io": "viewer auditor operator",
		"get secrets shop":                                 "developer operator owner",
		"get resourceenvelopes" + fleet + " shop":          "developer operator owner",
		"get bundles.pennant.dev shop":                     "developer operator owner",
		"patch deployments.apps shop":                      "developer operator owner",
		"patch deployments.apps bank":                      "operator",
		"patch namespaces shop":                            "operator",
		"delete resourcequotas shop":                       "operator",
		"create limitranges shop":                          "operator",
		"update approvalrequests" + fleet + "/status shop": "approver operator",
		"update stagedupdatestrategies" + fleet + " shop":  "operator owner",
		"get logs.pennant.dev shop":                        "developer approver auditor operator owner",
		"get logs.pennant.dev":                             "auditor operator",
		"get pods.members.pennant.dev/log shop":            "developer operator owner",
		"create clusterresourceplacements" + fleet:         "operator",
		"create tenants.pennant.dev":                       "operator",
		"get logs.pennant.dev/backup":                      "",
		"impersonate users":                                "",
		"revoke users.pennant.dev":                         "",
	} {
		for name, u := range users {
			if got, want := u.can(t, request), strings.Contains(allowed, name); got != want {
				t.Errorf("may the %s %s? got %t", name, request, got)
			}
		}
	}

	// Nobody gives themselves, through a role, what their wildcard leaves out.
	operator, readAll := users["operator"], `{apiGroups: ["*"], resources: ["*"], verbs: [get]}`
	refused(t, operator.apply(t, role("", "more", readAll)), "do not hold: get logs/backup")
	refused(t, operator.apply(t, binding("", "more", "ClusterRole/all", "User/operator")), "do not hold")
	operator.mustApply(t, role("shop", "more", readAll), binding("shop", "team", `ClusterRole/"pennant:developer"`, "Group/team"))
	refused(t, users["owner"].apply(t, cargo(role("", "x", readAll))), "forbidden")
	refused(t, admin.apply(t, role("", `"pennant:viewer"`, everything)), "built-in role")
	// A role that names a reserved right gives it.
	admin.mustApply(t, role("shop", "quotas", `{apiGroups: [""], resources: [resourcequotas], verbs: [delete]}`), binding("shop", "quotas", "Role/quotas", "User/developer"))
	if !users["developer"].can(t, "delete resourcequotas shop") {
		t.Error("a role that names quotas does not give them")
	}
}

func TestThePolicyLabelIsRefusedWhereItDoesNothing(t *testing.T) {
	t.Parallel()
	admin := connect(t, hubtest.Start(t).Kubeconfig)
	admin.mustApply(t, namespace("shop"))
	labelled := `{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: a, labels: {` + policyLabel + `}}}`
	policy := role("shop", "r", readConfigMaps)
	refused(t, admin.apply(t, labelled), "does nothing on a ServiceAccount")
	refused(t, admin.apply(t, strings.Replace(policy, `"true"`, `"True"`, 1)), `must be "true" or "false"`)
	refused(t, admin.apply(t, fleetKind("ResourceEnvelope", "shop", "e", "data: {a: "+policy+"}")), "inside an envelope")
	refused(t, admin.apply(t, `{apiVersion: pennant.dev/v1alpha1, kind: Bundle, metadata: {namespace: shop, name: b}, spec: {manifests: [`+labelled+`]}}`), "does nothing")
}

func TestANamespaceHasOneTenant(t *testing.T) {
	t.Parallel()
	admin := connect(t, hubtest.Start(t).Kubeconfig)
	tenant := func(name, namespaces string) string {
		return `{apiVersion: pennant.dev/v1alpha1, kind: Tenant, metadata: {name: ` + name + `}, spec: {clusterSelector: {}, namespaces: [` + namespaces + `]}}`
	}
	admin.mustApply(t, tenant("old", "a, b"))
	refused(t, admin.apply(t, tenant("new", "b")), "belongs to Tenant old")
	refused(t, admin.apply(t, tenant("new", "Shop")), "RFC 1123")
	_, err := admin.run(t, tenant("new", "c")+"\n---\n"+tenant("other", "c"), "apply", "-f", "-")
	refused(t, err, "belongs to Tenant new")
	must(admin.run(t, tenant("new", "b")+"\n---\n"+tenant("old", "a"), "apply", "-f", "-"))(t)
	refused(t, admin.apply(t, tenant("old", "a, b")), "belongs to Tenant new")
}

func TestAnEditorOfAFleetPlacementChoosesNeitherWhatNorWhere(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	admin, editor := connect(t, h.Kubeconfig), newUser(t, h, "ed")
	placement := func(namespace, more string) string {
		return fleetKind("ClusterResourcePlacement", "", "p", `spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: `+namespace+`}], `+more+`}`)
	}
	admin.mustApply(t, placement("shop", ""), binding("", "ed", "ClusterRole/ed", "User/ed"),
		role("", "ed", `{apiGroups: [placement.kubernetes-fleet.io], resources: [clusterresourceplacements], verbs: [get, patch], resourceNames: [p]}`))
	editor.mustApply(t, placement("shop", "revisionHistoryLimit: 3"))
	refused(t, editor.apply(t, placement("bank", "")), "spec.resourceSelectors needs fleet-wide rights")
	refused(t, editor.apply(t, placement("shop", "dependencies: {include: true}")), "spec.dependencies needs fleet-wide rights")
	refused(t, editor.apply(t, placement("shop", "policy: {tolerations: [{operator: Exists}]}")), "spec.policy needs fleet-wide rights")
}

func TestOnlyWhatATenantWritesIsMarked(t *testing.T) {
	t.Parallel()
	h := hubtest.Start(t)
	admin, tenant := connect(t, h.Kubeconfig), newUser(t, h, "alice")
	marked := func(manifest string) bool {
		client, obj := admin.resource(t, manifest)
		return must(client.Get(t.Context(), obj.GetName(), metav1.GetOptions{}))(t).GetAnnotations()["pennant.dev/tenant-written"] == "true"
	}
	const definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
		spec: {group: example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	const widget = `{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: shop, name: w}}`
	// An object that comes with its definition takes another way into the log.
	must(admin.run(t, strings.Join([]string{namespace("shop"), definition, widget, configMap("shop", "a"),
		binding("shop", "alice", `ClusterRole/"pennant:developer"`, "User/alice")}, "\n---\n"), "apply", "-f", "-"))(t)
	if marked(widget) || marked(configMap("shop", "a")) {
		t.Error("an administrator's object is marked")
	}
	tenant.mustApply(t, configMap("shop", "a"))
	admin.mustApply(t, strings.Replace(configMap("shop", "a"), "k: a", "k: b", 1))
	if !marked(configMap("shop", "a")) {
		t.Error("an administrator's edit has taken the mark off a tenant's object")
	}
	unmark := []byte(`{"metadata": {"annotations": {"pennant.dev/tenant-written": null}}}`)
	for _, u := range []*user{tenant, admin} {
		must(u.CoreV1().ConfigMaps("shop").Patch(t.Context(), "a", types.MergePatchType, unmark, metav1.PatchOptions{}))(t)
		if got := marked(configMap("shop", "a")); got != (u == tenant) {
			t.Errorf("after a removal by the tenant (%t), the mark is there: %t", u == tenant, got)
		}
	}
}
