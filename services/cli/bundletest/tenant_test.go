package bundletest

import (
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
)

func tenant(more string) string {
	return `
---
apiVersion: pennant.dev/v1alpha1
kind: Tenant
metadata: {name: shop}
spec: {namespaces: [shop], clusterSelector: {matchLabels: {env: dev}}, ` + more + `}
`
}

func TestATenantsBundleKeepsToItsSources(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("east", "dev")
	f.git.Commit("First", files{"a.yaml": configMap("a", "1")})
	team := f.as("dana", "shop")
	for _, sources := range []string{"[]", `["$GIT/other"]`} {
		f.run(0, role("configmaps")+tenant("sources: "+sources), "apply -f -")
		team.run(2, teamBundle, "plan -f -", "is not among the sources of Tenant shop")
	}
	f.run(0, tenant(`sources: ["$GIT"]`), "apply -f -")
	team.apply(teamBundle)
	f.wantKeys("east", "shop/app", "ConfigMap/shop/a")
}

func TestAnAdministratorsEditLendsATenantsBundleNoRights(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("east", "dev")
	f.git.Commit("First", files{"a.yaml": configMap("a", "1")})
	f.run(0, role("configmaps")+tenant(`sources: ["$GIT"]`), "apply -f -")
	f.as("dana", "shop").apply(teamBundle)
	f.git.Commit("Second", files{"b.yaml": configMap("b", "1")})
	f.apply(strings.Replace(teamBundle, `"$GIT"}`, `"$GIT"}, interval: 2m`, 1))
	if b, _ := f.members["east"].Manifest("ConfigMap/shop/b"); !events.TenantWritten(b.Body) {
		t.Errorf("the member would apply %s with the agent's rights", b.Body)
	}
}

func TestATenantsOverrideLetsGoOfWhatMovesIntoAClusterBundle(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("east", "dev")
	object := func(name string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, namespace: shop}, data: {v: platform}}`
	}
	placement := func(selectors string) string {
		return `{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: all},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}, ` + selectors + `]}}`
	}
	f.apply(role("configmaps, resourceoverrides") + tenant("") + "---\n" + object("policy") + "\n---\n" + placement(""))
	f.as("dana", "shop").run(0, object("own")+`
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ResourceOverride, metadata: {name: both, namespace: shop}, spec: {
 resourceSelectors: [{group: "", version: v1, kind: ConfigMap, name: own}, {group: "", version: v1, kind: ConfigMap, name: policy}],
 policy: {overrideRules: [{clusterSelector: {clusterSelectorTerms: []}, jsonPatchOverrides: [{op: add, path: /data/v, value: tenant}]}]}}}`, "apply -f -")
	f.await("the override", func() bool { return f.data("east", "ConfigMap/shop/policy", "v") == "tenant" })

	// While the object is selected twice no revision is cut, so none lacks it.
	f.run(0, placement("{group: pennant.dev, version: v1alpha1, kind: ClusterBundle, name: guard}")+`
---
{apiVersion: pennant.dev/v1alpha1, kind: ClusterBundle, metadata: {name: guard}, spec: {manifests: [`+object("policy")+`]}}`, "apply -f -")
	f.await("the conflict", func() bool {
		_, status := f.try("", "status all")
		return strings.Contains(status, "twice")
	})
	f.run(0, object("policy"), "delete -f -")
	f.apply(object("another"))
	f.wantData("east", "ConfigMap/shop/policy", "v", "platform")
	f.wantData("east", "ConfigMap/shop/own", "v", "tenant")
}

func TestDoctorNamesWhatATenantMistypes(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("east", "prod")
	f.run(0, tenant(""), "apply -f -")
	_, findings := f.try("", "doctor")
	for _, want := range []string{"Tenant shop names the namespace shop, which does not exist", "Tenant shop selects no cluster"} {
		if !strings.Contains(findings, want) {
			t.Errorf("%q is not in:\n%s", want, findings)
		}
	}
}

// A chart that is placed nowhere is rendered for some cluster all the same.
func TestATenantsChartReadsNoOtherCluster(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.join("bank", "prod")
	f.annotate("bank", "classified")
	f.git.Commit("A chart", files{
		"Chart.yaml":       "{apiVersion: v2, name: app, version: 1.0.0}",
		"templates/a.yaml": `{{ fail (print "it read " .Values.note) }}`,
	})
	_, bundle, _ := strings.Cut(teamBundle, "---")
	bundle += `  helm: {values: {note: "${MEMBER-CLUSTER-ANNOTATION-KEY-example.com/replicas}"}}`
	f.run(0, role("configmaps"), "apply -f -")
	f.run(2, bundle, "plan -f -", "it read classified")
	team := f.as("dana", "shop")
	team.run(2, bundle, "plan -f -", "has no annotation")
	f.run(0, tenant(""), "apply -f -")
	team.run(2, bundle, "plan -f -", "has no annotation")
}
