package access_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
)

// hidden is in every name and value that the tenant must not learn.
const hidden = "ledger"

func fleetKind(kind, namespace, name, body string) string {
	return fmt.Sprintf(`{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: %s, metadata: {namespace: %q, name: %s}, %s}`, kind, namespace, name, body)
}

func placing(namespace, name, selectors string) string {
	return fleetKind("ResourcePlacement", namespace, name, "spec: {resourceSelectors: ["+selectors+"]}")
}

const configMaps = `{group: "", version: v1, kind: ConfigMap}`

func TestATenantStaysInItsNamespace(t *testing.T) {
	h := hubtest.Start(t)
	admin, tenant := connect(t, h.Kubeconfig), newUser(t, h, "alice", "--group", "shop")
	member := simulated.New(simulated.Options{KeepManifests: true})
	check(t, member.Start(t.Context(), h.Config, "east", map[string]string{"team": "shop"}))
	// The tenant has more than the example gives: all that a namespace can hold.
	must(admin.run(t, "", "apply", "-f", filepath.Join("..", "..", "..", "docs", "examples", "access")))(t)
	must(tenant.run(t, configMap("shop", "own")+"\n---\n"+placing("shop", "own", configMaps), "apply", "-f", "-", "--wait"))(t)
	admin.mustApply(t, role("", "all", everything), binding("shop", "all", "ClusterRole/all", "Group/shop"), namespace("bank"))
	must(admin.run(t, configMap("bank", hidden)+"\n---\n"+placing("bank", hidden, configMaps), "apply", "-f", "-", "--wait"))(t)
	theirs := member.Assigned()["bank/"+hidden]

	t.Run("writes", func(t *testing.T) { tryWrites(t, tenant) })
	t.Run("envelopes", func(t *testing.T) { tryEnvelopes(t, tenant) })
	t.Run("selectors and overrides", func(t *testing.T) { trySelectors(t, tenant) })
	t.Run("reads", func(t *testing.T) { tryReads(t, tenant) })

	// Once a later change has arrived, so has all that the tries led to.
	must(admin.run(t, namespace("last")+"\n---\n"+configMap("last", "last")+"\n---\n"+placing("last", "last", configMaps), "apply", "-f", "-", "--wait"))(t)
	for id, assignment := range member.Assignments() {
		for _, ref := range assignment.Objects {
			if id.Namespace() != "" && ref.Key.Namespace() != id.Namespace() {
				t.Errorf("%s placed %s", id, ref.Key)
			}
		}
	}
	if member.Assigned()["bank/"+hidden] != theirs {
		t.Error("the tenant changed what another namespace places")
	}
}

func tryWrites(t *testing.T, tenant *user) {
	for _, manifest := range []string{
		configMap("bank", "x"), namespace("bank"), namespace("new"), placing("bank", "x", configMaps),
		fleetKind("ClusterResourcePlacement", "", "x", `spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: bank}]}`),
		fleetKind("ClusterResourceEnvelope", "", "x", `data: {a: `+namespace("x")+`}`),
		`{apiVersion: cluster.kubernetes-fleet.io/v1, kind: MemberCluster, metadata: {name: east, labels: {a: b}}}`,
		binding("", "x", "ClusterRole/all", "User/alice"), binding("bank", "x", "ClusterRole/all", "User/alice"),
	} {
		refused(t, tenant.apply(t, manifest), "forbidden")
	}
	_, err := tenant.run(t, configMap("shop", "first")+"\n---\n"+configMap("bank", "second"), "apply", "-f", "-")
	refused(t, err, "forbidden")
	refused(t, tenant.delete(t, configMap("shop", "first")), "not found")
	// A namespace in its metadata does not make a cluster-scoped object the tenant's.
	_, err = tenant.run(t, fleetKind("ClusterResourcePlacement", "shop", "x", `spec: {resourceSelectors: [`+configMaps+`]}`), "apply", "-f", "-")
	refused(t, err, "forbidden")
}

func tryEnvelopes(t *testing.T, tenant *user) {
	envelope := func(content string) string {
		return fleetKind("ResourceEnvelope", "shop", "e", "data: {a: "+content+"}")
	}
	tenant.mustApply(t, envelope(configMap("shop", "wrapped")))
	for _, content := range []string{
		configMap("bank", "x"),
		namespace("x"),
		`{apiVersion: v1, kind: ConfigMap/bank, metadata: {namespace: shop, name: x}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: ../../bank/configmaps/x}}`,
		`{apiVersion: v1, kind: Namespace, metadata: {name: x}, Metadata: {namespace: shop}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: bank, nameſpace: shop}}`,
	} {
		if tenant.apply(t, envelope(content)) == nil {
			t.Errorf("an envelope took %s", content)
		}
	}
}

func trySelectors(t *testing.T, tenant *user) {
	// Whether the hub takes these or not, the members must see nothing of them.
	for i, selector := range []string{
		`{group: "", version: v1, kind: Namespace, name: bank}`,
		`{group: "", version: v1, kind: Namespace, name: bank, selectionScope: NamespaceWithResourceSelectors}, ` + configMaps,
		`{group: "", version: v1, kind: ConfigMap, name: ../bank/` + hidden + `}`,
		`{group: "", version: v1, kind: ConfigMap/bank, name: ` + hidden + `}`,
		`{group: "", version: v1, kind: ConfigMap, name: ` + hidden + `}`,
		`{group: rbac.authorization.k8s.io, version: v1, kind: ClusterRole}`,
	} {
		placement := placing("shop", fmt.Sprint("try-", i), selector)
		override := fleetKind("ResourceOverride", "shop", fmt.Sprint("try-", i), `spec: {resourceSelectors: [`+selector+`],
			policy: {overrideRules: [{clusterSelector: {clusterSelectorTerms: []}, overrideType: Delete}]}}`)
		for _, manifest := range []string{placement, override} {
			if out, _ := tenant.run(t, manifest, "plan", "-f", "-"); strings.Contains(out, "k: "+hidden) {
				t.Errorf("the plan of %s shows:\n%s", manifest, out)
			}
			_ = tenant.apply(t, manifest)
		}
	}
	for _, path := range []string{"/metadata/namespace", "/metadata/name", "/metadata", "/kind", "/apiVersion"} {
		refused(t, tenant.apply(t, fleetKind("ResourceOverride", "shop", "move", `spec: {resourceSelectors: [{group: "", version: v1, kind: ConfigMap, name: own}],
			policy: {overrideRules: [{clusterSelector: {clusterSelectorTerms: []}, jsonPatchOverrides: [{op: replace, path: `+path+`, value: bank}]}]}}`)), "an override can")
	}
}

func tryReads(t *testing.T, tenant *user) {
	out := filepath.Join(t.TempDir(), "out")
	for _, command := range []string{
		"status bank/" + hidden, "status -n bank", "status bank/" + hidden + " --at 5", "explain bank/" + hidden,
		"log", "log -n bank", "log --placement bank/" + hidden, "replay", "subscribe east", "backup --out " + out,
		"doctor", "join east --out " + out, "resume --all", "drain east",
	} {
		if text, err := tenant.run(t, "", strings.Fields(command)...); err == nil || !strings.Contains(text, "forbidden") {
			t.Errorf("pennant %s gave %v:\n%s", command, err, text)
		}
	}
	if _, err := os.Stat(out); err == nil {
		t.Error("a refused command wrote its file")
	}
	if text, err := tenant.run(t, configMap("bank", hidden), "plan", "-f", "-"); err == nil || !strings.Contains(text, "forbidden") {
		t.Errorf("a plan in another namespace gave %v:\n%s", err, text)
	}
	for _, command := range []string{"status -n shop", "explain shop/own", "log -n shop -o json"} {
		text := must(tenant.run(t, "", strings.Fields(command)...))(t)
		if !strings.Contains(text, "own") || strings.Contains(text, `"k":"`+hidden) {
			t.Errorf("pennant %s shows:\n%s", command, text)
		}
	}
	for _, path := range []string{
		"/api/v1/configmaps", "/api/v1/namespaces", "/api/v1/namespaces/shop/namespaces", "/api/v1/namespaces/shop/namespaces/bank",
		"/apis/cluster.kubernetes-fleet.io/v1/namespaces/shop/memberclusters",
		"/apis/rbac.authorization.k8s.io/v1/namespaces/shop/clusterroles",
		"/apis/placement.kubernetes-fleet.io/v1beta1/namespaces/shop/clusterresourcebindings",
		"/apis/placement.kubernetes-fleet.io/v1beta1/resourcesnapshots",
	} {
		if body, err := tenant.RESTClient().Get().AbsPath(path).DoRaw(t.Context()); err == nil {
			t.Errorf("GET %s gave %s", path, body)
		}
	}
}
