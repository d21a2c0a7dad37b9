package bundletest

import (
	"strings"
	"testing"
)

func role(resources string) string {
	return `
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: team, namespace: shop, labels: {pennant.dev/hub-policy: "true"}}
rules: [{apiGroups: ["*"], resources: [bundles, resourceplacements, ` + resources + `], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: team, namespace: shop, labels: {pennant.dev/hub-policy: "true"}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: team}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: shop}]
`
}

const teamBundle = `
apiVersion: placement.kubernetes-fleet.io/v1
kind: ResourcePlacement
metadata: {name: app, namespace: shop}
spec:
  resourceSelectors: [{group: pennant.dev, version: v1alpha1, kind: Bundle, name: app}]
---
apiVersion: pennant.dev/v1alpha1
kind: Bundle
metadata:
  name: app
  namespace: shop
  annotations: {pennant.dev/author: '{"name":"admin","groups":["system:masters"]}'}
spec:
  source: {git: {url: "$GIT"}}
`

func TestABundleHoldsOnlyWhatItsAuthorMayPlace(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("east", "dev")
	f.run(0, role("configmaps")+tenant(""), "apply -f -")
	team := f.as("dana", "shop")
	f.git.Commit("First", files{"a.yaml": configMap("a", "1")})
	team.apply(teamBundle)
	f.wantKeys("east", "shop/app", "ConfigMap/shop/a")

	for manifest, refusal := range map[string]string{
		secret: `author may not place Secret/shop/login.*"dana" may not create`,
		strings.Replace(configMap("b", "1"), "name: b", "name: b, namespace: bank", 1): "not in the Bundle's namespace",
		"apiVersion: v1\nkind: Namespace\nmetadata: {name: shop, namespace: shop}":     "not in the Bundle's namespace",
	} {
		team.run(1, manifest, "apply -f - --bundle shop/files", refusal)
		f.git.Commit("More", files{"b.yaml": manifest})
		// Asking for a fetch lends the bundle no rights.
		f.run(1, "", "fetch shop/app", "b.yaml:1: .*"+refusal)
		f.wantKeys("east", "shop/app", "ConfigMap/shop/a")
	}
	team.run(1, strings.Replace(teamBundle, `"$GIT"}`, `"$GIT"}, secretRef: {name: login}`, 1), "apply -f -", "may not read Secret/shop/login")
	team.run(1, strings.Replace(teamBundle, `"$GIT"}`, `"$GIT"}, secretRef: {name: login, namespace: bank}`, 1), "apply -f -", "stays in its own namespace")
	if out := team.run(1, strings.Replace(teamBundle, "$GIT", "https://dana:hunter2@example.com/app", 1), "apply -f -", "no credentials"); strings.Contains(out, "hunter2") {
		t.Errorf("the refusal repeats the password: %s", out)
	}

	f.git.Commit("A Secret", files{"b.yaml": secret})
	f.run(0, role("configmaps, secrets"), "apply -f -")
	team.run(0, "", "fetch shop/app --wait")
	f.wantKeys("east", "shop/app", "ConfigMap/shop/a Secret/shop/login")
}

func TestAFetchOfAClusterBundleNeedsNoRightToItsObjects(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.git.Commit("First", files{"a.yaml": configMap("a", "1")})
	f.run(0, `{apiVersion: pennant.dev/v1alpha1, kind: ClusterBundle, metadata: {name: app}, spec: {namespace: shop, source: {git: {url: "$GIT"}}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: ci, labels: {pennant.dev/hub-policy: "true"}},
 rules: [{apiGroups: [pennant.dev], resources: [clusterbundles], verbs: [get, patch, list, watch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: ci, labels: {pennant.dev/hub-policy: "true"}},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ci}, subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: ci}]}`, "apply -f -")
	f.run(0, "", "fetch app")
	f.as("pipeline", "ci").run(0, "", "fetch app")
}
