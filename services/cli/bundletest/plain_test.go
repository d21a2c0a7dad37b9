package bundletest

import (
	"encoding/base64"
	"strings"
	"testing"
)

const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: hunter2}\n---\n"

var encoded = base64.StdEncoding.EncodeToString([]byte("hunter2"))

func TestAFolderInGit(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("east", "prod")
	first := f.git.Commit("Add the shop", files{
		"app/a.yaml": configMap("a", "1") + secret, "app/b.yaml": configMap("b", "1"),
		"app/system.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: dns, namespace: kube-system}\n",
		"app/role.yaml":   "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: reader, namespace: shop}\n",
	})
	f.run(1, clusterBundle("")+placement, "plan --hub-only -f -", `\+.*kind: ClusterRole`, `app created`)
	f.apply(clusterBundle("") + placement)
	const kept = "ClusterRole.rbac.authorization.k8s.io/reader ConfigMap/kube-system/dns ConfigMap/shop/a "
	f.wantKeys("east", "app", kept+"ConfigMap/shop/b Namespace/shop Secret/shop/login")
	f.wantData("east", "Secret/shop/login", "password", encoded)

	// A commit elsewhere in the repository is no revision, and one in the folder is exactly one.
	f.git.Commit("Write docs", files{"README.md": "text"})
	f.run(0, "", "fetch app --wait", "6 objects from main@")
	second := f.git.Commit("Drop b", files{"app/b.yaml": "", "app/a.yaml": configMap("a", "2") + secret})
	f.run(0, "", "fetch app --wait")
	f.wantKeys("east", "app", kept+"Namespace/shop Secret/shop/login")
	f.run(0, "", "rollout history app", `(?m)^\W*0 .*`+first[:12]+" by Platform Team", `(?m)^\W*1 .*`+second[:12])
	f.run(0, "", "log", "app: revision cut, 1 set and 1 removed; ClusterBundle app at main@"+second[:12]+" by Platform Team")

	// None of these changes the member.
	for _, step := range []struct {
		change func()
		says   string
	}{
		{func() { f.git.Commit("Break", files{"app/a.yaml": secret + "a: b\n\tc: d\n"}) }, `app/a.yaml:7: invalid YAML`},
		{func() { f.git.Commit("Twice", files{"app/a.yaml": configMap("a", "3") + configMap("a", "4")}) }, `app/a.yaml:6: ConfigMap/shop/a is there twice`},
		{func() { f.git.Commit("Token", files{"app/a.yaml": configMap("a", "pennant-sealed:")}) }, `reserved`},
		{func() { f.git.Commit("Own", files{"app/a.yaml": placement}) }, `app/a.yaml:2: ClusterResourcePlacement app is for the hub`},
		{func() {
			f.git.Commit("Empty", files{"app/a.yaml": "# none", "app/role.yaml": "", "app/system.yaml": ""})
		}, `no objects`},
		{func() { f.git.Run("branch", "--move", "main", "trunk") }, `no branch or tag "main"`},
		{f.git.Server.Close, `refused`},
	} {
		step.change()
		f.run(1, "", "fetch app", step.says)
		f.await("the placement to say "+step.says, func() bool {
			_, status := f.try("", "status app")
			return strings.Contains(status, "keeps what it had")
		})
		f.wantData("east", "ConfigMap/shop/a", "value", "2")
	}
	// An edit that fails makes a plan and a wait fail too.
	elsewhere := strings.Replace(clusterBundle(""), "$GIT", "$GIT-other", 1)
	f.run(2, elsewhere, "plan --hub-only -f -", "may not fetch")
	f.applyInVain(elsewhere, "may not fetch .*--allow-source")
	f.wantKeys("east", "app", kept+"Namespace/shop Secret/shop/login")
	f.wantNotInLog("hunter2", encoded)
	f.run(0, "", "replay --verify")
}

func TestTheHubFollowsABranch(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("east", "prod")
	kustomization := func(value string) files {
		return files{"app/kustomization.yaml": "resources: [../base]", "base/kustomization.yaml": "resources: [a.yaml]", "base/a.yaml": configMap("a", value)}
	}
	f.git.Commit("First", kustomization("1"))
	f.apply(strings.Replace(clusterBundle(""), "1h", "1s", 1) + placement)
	f.git.Commit("Second", kustomization("2"))
	f.await("the new commit", func() bool { return f.data("east", "ConfigMap/shop/a", "value") == "2" })
	if n := f.count("bundle.fetched"); n != 2 {
		t.Errorf("two commits made %d events", n)
	}
}

const override = `
apiVersion: placement.kubernetes-fleet.io/v1
kind: ResourceOverride
metadata: {name: per-cluster, namespace: shop}
spec:
  resourceSelectors: [{group: "", version: v1, kind: ConfigMap, name: a}]
  policy:
    overrideRules:
    - clusterSelector: {clusterSelectorTerms: []}
      jsonPatchOverrides: [{op: add, path: /data/cluster, value: "${MEMBER-CLUSTER-NAME}"}]
---
`

func TestFilesFromCI(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("east", "prod")
	content := files{"a.yaml": configMap("a", "1") + secret, "more/b.yaml": configMap("b", "1"), "fleet.yaml": placement + override}
	command := " --bundle app -n shop -f " + f.folder(content)
	f.run(0, "", "apply --wait"+command, "ClusterBundle.pennant.dev/app created", "ResourceOverride.* created")
	f.wantKeys("east", "app", "ConfigMap/shop/a ConfigMap/shop/b Namespace/shop Secret/shop/login")
	f.wantData("east", "ConfigMap/shop/a", "cluster", "east")
	f.wantData("east", "Secret/shop/login", "password", encoded)
	f.run(0, "", "plan --hub-only"+command, "no changes")

	delete(content, "more/b.yaml")
	content["kustomization.yaml"] = "resources: [a.yaml, fleet.yaml]"
	command = " --bundle app -n shop -k " + f.folder(content)
	if plan := f.run(1, "", "plan --hub-only"+command, "ConfigMap/shop/b", "pennant apply -n shop -k .* --bundle app|-n shop -k .* --bundle app"); strings.Contains(plan, "login") {
		t.Errorf("the Secret is unchanged, yet in the plan:\n%s", plan)
	}
	f.run(0, "", "apply --wait"+command)
	f.wantKeys("east", "app", "ConfigMap/shop/a Namespace/shop Secret/shop/login")
	f.run(1, "", "apply --bundle app -f "+f.folder(files{"a.yaml": configMap("a", "1"), "b.yaml": configMap("a", "2")}), `b.yaml, document 1: ConfigMap/default/a is there twice.*a.yaml`)
	f.run(1, placement, "apply --bundle app -f -", "would be empty")
	f.wantNotInLog("hunter2", encoded)
}

func TestAKindIsClusterScopedOnceItsCRDIsKnown(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("east", "prod")
	f.observe("east", "v1.34.0", map[string][]string{"example.com/v1": {"Issuer"}})
	f.run(0, "apiVersion: example.com/v1\nkind: Issuer\nmetadata: {name: a}\n---"+placement, "apply --bundle app -f - --wait")
	f.wantKeys("east", "app", "Issuer.example.com/default/a")
	f.run(0, `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "issuers.example.com"},
		"spec": {"group": "example.com", "scope": "Cluster", "names": {"kind": "Issuer", "plural": "issuers"}}}`, "apply --bundle operator -f -")
	f.await("the object to lose its namespace", func() bool { return f.keys("east", "app") == "Issuer.example.com/a" })
}

func TestApplySet(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("east", "prod")
	const namespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n---\n"
	const command = " -f - -n shop --prune --applyset fleet"
	whole := namespace + strings.Replace(placement, "group: pennant.dev, version: v1alpha1, kind: ClusterBundle, name: app", `group: "", version: v1, kind: Namespace, name: shop`, 1)
	f.run(0, whole+configMap("a", "1")+secret, "apply --wait"+command)
	f.run(0, configMap("other", "1"), "apply -f - -n shop --wait")
	f.run(1, whole+configMap("a", "1"), "plan --hub-only"+command, "Secret/shop/login deleted")
	f.run(0, whole+configMap("a", "1"), "apply --wait"+command, "Secret/shop/login deleted")
	f.wantKeys("east", "app", "ConfigMap/shop/a ConfigMap/shop/other Namespace/shop")
	f.run(0, whole+configMap("a", "1"), "plan --hub-only"+command, "no changes")
	f.run(1, configMap("a", "1"), "apply"+command, "Namespace/shop: it cannot be pruned while")
	f.run(1, configMap("a", "1"), "apply -f - -n shop --prune --applyset configmaps/other", "is not this set's parent")
}
