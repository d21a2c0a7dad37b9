package validate_test

import (
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/services/api/validate"
)

func parseObject(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	if text == "" {
		return nil
	}
	var object unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return &object
}

func manifestOf(kind, body string) string {
	group := "placement"
	if kind == "MemberCluster" {
		group = "cluster"
	}
	return "{apiVersion: " + group + ".kubernetes-fleet.io/v1beta1, kind: " + kind + ", " + body + "}"
}

func crp(spec string) string {
	return manifestOf("ClusterResourcePlacement", "metadata: {name: p}, spec: {"+spec+"}")
}

func withPolicy(policy string) string { return crp("policy: {" + policy + "}") }

func withProperties(expressions string) string {
	return withPolicy("affinity: {clusterAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {clusterSelectorTerms: [{propertySelector: {matchExpressions: [" + expressions + "]}}]}}}")
}

func withRule(rule string) string {
	return manifestOf("ResourceOverride", "spec: {policy: {overrideRules: [{"+rule+"}]}}")
}

func withPatch(patch string) string {
	return withRule("clusterSelector: {clusterSelectorTerms: []}, jsonPatchOverrides: [{" + patch + "}]")
}

func withContent(content string) string {
	return manifestOf("ResourceEnvelope", "metadata: {name: e, namespace: shop}, data: {"+content+"}")
}

const (
	preferred = "affinity: {clusterAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: "
	pickOne   = "placementType: PickN, numberOfClusters: 1, "
	configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}"
)

// Each case expects no finding, or exactly one that contains want.
var objectCases = []struct{ old, object, want string }{
	{"", manifestOf("MemberCluster", "spec: {taints: [{key: a/b, value: c, effect: NoSchedule}]}"), ""},
	{"", manifestOf("MemberCluster", "spec: {taints: [{key: 'a b'}]}"), "spec.taints[0].key: Invalid"},
	{"", manifestOf("MemberCluster", "spec: {taints: [{key: a}, {key: a}]}"), "spec.taints[1]: Duplicate"},

	{"", manifestOf("ResourcePlacement", "metadata: {name: "+strings.Repeat("a", 64)+"}"), "metadata.name: Too long"},
	{"", crp("resourceSelectors: [{name: a, labelSelector: {}}]"), "exclude each other"},
	{"", crp("resourceSelectors: [{labelSelector: {matchExpressions: [{key: a, operator: Near}]}}]"), "not a valid selector operator"},
	{"", crp("resourceSelectors: [{kind: Namespace, selectionScope: NamespaceWithResourceSelectors}]"), "needs the namespace's name"},
	{"", crp("resourceSelectors: [{kind: Namespace, name: a, selectionScope: NamespaceWithResourceSelectors}, {kind: Namespace}]"), "the only Namespace selector"},

	{"", withPolicy("placementType: PickN"), "numberOfClusters: Required"},
	{"", withPolicy("numberOfClusters: 1"), "a PickAll placement does not take it"},
	{"", withPolicy("failover: {afterSeconds: 1}"), "failover: Forbidden"},
	{"", withPolicy(preferred + "{}}]}}"), "a PickAll placement does not take it"},
	{"", withPolicy("placementType: PickFixed, clusterNames: [a], tolerations: [{key: a}]"), "a PickFixed placement does not take it"},
	{"", withPolicy("placementType: PickFixed, clusterNames: [a, a]"), "Duplicate"},
	{"", withPolicy("placementType: PickFixed, clusterNames: [A]"), "RFC 1123"},
	{"", withPolicy("placementType: PickFixed"), "warning: spec.policy.clusterNames"},
	{"", withPolicy(pickOne + preferred + "{propertySorter: {name: a.io/b/c, sortOrder: Ascending}}}]}}"), ""},
	{"", withPolicy(pickOne + preferred + "{propertySorter: {name: a, sortOrder: Up}}}]}}"), "Unsupported value"},
	{"", withPolicy(pickOne + preferred + "{propertySelector: {}}}]}}"), "only a required term"},
	{"", withPolicy(pickOne + "topologySpreadConstraints: [{topologyKey: a, whenUnsatisfiable: Panic}]"), "Unsupported value"},
	{"", withPolicy("tolerations: [{operator: Equal}]"), "key: Required"},
	{"", withPolicy("tolerations: [{operator: Exists, value: a}]"), "takes no value"},
	{withPolicy("tolerations: [{key: a}]"), withPolicy("tolerations: [{key: b}, {key: a}]"), ""},
	{withPolicy("tolerations: [{key: a}]"), withPolicy("tolerations: [{key: b}]"), "not changed or removed"},

	{"", withProperties("{name: a, operator: Ge, values: [1Ki]}, {name: a, operator: Le, values: ['1024']}"), ""},
	{"", withProperties("{name: a, operator: Gt, values: ['1']}, {name: a, operator: Lt, values: ['2']}"), ""},
	{"", withProperties("{name: a, operator: Gt, values: ['2']}, {name: b, operator: Lt, values: ['1']}"), ""},
	{"", withProperties("{name: a, operator: Gt, values: ['1']}, {name: a, operator: Le, values: ['1']}"), "no value satisfies"},
	{"", withProperties("{name: a, operator: Eq, values: ['1']}, {name: a, operator: Ne, values: [1000m]}"), "no value satisfies"},
	{"", withProperties("{name: a, operator: In, values: ['1']}"), "Unsupported value"},
	{"", withProperties("{name: a, operator: Eq, values: []}"), "exactly one value"},
	{"", withProperties("{name: a, operator: Eq, values: [many]}"), "must be a quantity"},
	{"", withProperties("{name: a, operator: Eq, values: ['1e999999999']}"), "must be a quantity"},
	{"", withProperties("{name: resources.kubernetes-fleet.io/spare-cpu, operator: Eq, values: ['1']}"), "a resource property is"},

	{"", crp("strategy: {type: External, rollingUpdate: {}}"), "has no rolling update"},
	{crp("strategy: {type: External}"), crp(""), "cannot be removed"},
	{"", crp("strategy: {rollingUpdate: {maxSurge: -1}}"), "must not be negative"},
	{"", crp("strategy: {applyStrategy: {serverSideApplyConfig: {force: true}}}"), "only the type ServerSideApply"},
	{"", crp("strategy: {reportBackStrategy: {type: Mirror, destination: OriginalResource}}"), "PickN with one cluster"},
	{"", manifestOf("ClusterResourcePlacementDisruptionBudget", "spec: {minAvailable: -1}"), "must not be negative"},
	{"", manifestOf("ClusterResourcePlacementDisruptionBudget", "spec: {}"), "warning: spec: with neither"},

	{"", withPatch("op: add, path: /metadata/labels/a, value: b"), ""},
	{"", withPatch("op: add, path: /metadata/name, value: b"), "only labels and annotations"},
	{"", withPatch("op: remove, path: /status/a"), "cannot change status"},
	{"", withPatch("op: remove, path: spec"), "must start with"},
	{"", withPatch("op: remove, path: /spec//a"), "blank segment"},
	{"", withPatch("op: remove, path: /spec, value: 1"), "remove takes no value"},
	{"", withPatch("op: add, path: /spec"), "add needs a value"},
	{"", withRule("overrideType: Delete"), "warning: spec.policy.overrideRules[0].clusterSelector"},
	{"", withRule("overrideType: Delete, clusterSelector: {clusterSelectorTerms: [{}]}"), "labelSelector: Required"},
	{"", withRule("clusterSelector: {}"), "needs a patch"},
	{"", manifestOf("ClusterResourceOverride", "spec: {clusterResourceSelectors: [{kind: ClusterRole}]}"), "name: Required"},
	{"", manifestOf("ClusterResourceOverride", "spec: {clusterResourceSelectors: [{kind: Namespace, name: a}]}"), "warning: "},
	{"", manifestOf("ClusterResourceOverride", "spec: {placement: {name: p, scope: Namespaced}}"), "only a ResourceOverride"},

	{"", withContent("a: " + configMap), ""},
	{"", withContent("a: " + configMap + ", b: " + configMap), "data[b]: Duplicate"},
	{"", withContent("a: {apiVersion: v1, kind: Secret, metadata: {name: a}, Metadata: {namespace: shop}}"), "the envelope's own namespace"},
	{"", withContent("a: {apiVersion: v1, kind: Secret, metadata: {name: other/a, namespace: shop}}"), "may not contain '/'"},
	{"", withContent("a: {apiVersion: v1, kind: Secret/other, metadata: {name: a, namespace: shop}}"), "data[a].kind: Invalid"},
	{"", withContent("a: {kind: ConfigMap}"), "needs apiVersion, kind and metadata.name"},
	{"", withContent("a: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"), "the envelope's own namespace"},
	{"", manifestOf("ClusterResourceEnvelope", "data: {a: "+configMap+"}"), "only cluster-scoped"},
}

func TestObject(t *testing.T) {
	for _, test := range objectCases {
		warnings, errs := validate.Object(parseObject(t, test.old), parseObject(t, test.object))
		var got []string
		for _, warning := range warnings {
			got = append(got, "warning: "+warning)
		}
		for _, err := range errs {
			got = append(got, err.Error())
		}
		if test.want == "" && len(got) > 0 || test.want != "" && (len(got) != 1 || !strings.Contains(got[0], test.want)) {
			t.Errorf("%s\n got %q\nwant %q", test.object, got, test.want)
		}
	}
}

func TestDefaultsDoNotBlockTheChangeToExternal(t *testing.T) {
	object := parseObject(t, crp(""))
	validate.Default(object)
	strategy := object.Object["spec"].(map[string]any)["strategy"].(map[string]any)
	if strategy["rollingUpdate"] == nil || strategy["applyStrategy"] == nil {
		t.Fatalf("the strategy has no defaults: %v", strategy)
	}
	strategy["type"] = "External"
	validate.Default(object)
	if _, errs := validate.Object(nil, object); len(errs) > 0 {
		t.Error(errs)
	}
}

func TestSelectedKinds(t *testing.T) {
	scope := func(kind schema.GroupKind) (namespaced, known bool) {
		return kind.Kind == "Secret", kind.Kind != "Widget"
	}
	object := parseObject(t, crp("resourceSelectors: [{kind: Namespace}, {group: a.io, kind: Widget}, {kind: Secret}]"))
	want := []string{`spec.resourceSelectors[1]: the hub does not serve the kind "Widget.a.io"; if it is a custom one, apply its CRD`}
	if got := validate.SelectedKinds(object, scope); !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if errs := validate.SelectedScopes(object, scope); len(errs) != 1 || errs[0].Field != "spec.resourceSelectors[2]" {
		t.Errorf("got %v, want an error for the Secret", errs)
	}
}
