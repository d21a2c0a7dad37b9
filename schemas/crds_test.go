package schemas_test

import (
	"reflect"
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/schemas"
)

// Kubernetes' own validation compiles every CEL rule and checks its cost.
func TestKubernetesAcceptsEveryCRD(t *testing.T) {
	for _, crd := range schemas.CRDs() {
		apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
		var internal apiextensions.CustomResourceDefinition
		if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(crd, &internal, nil); err != nil {
			t.Fatal(err)
		}
		for _, err := range validation.ValidateCustomResourceDefinition(t.Context(), &internal) {
			t.Errorf("%s: %s: %s", crd.Name, err.Field, err.Detail)
		}
	}
}

func TestOnlyTheStoredVersionHasTheFieldsThatOthersLack(t *testing.T) {
	for _, crd := range schemas.CRDs() {
		for i, version := range schemas.OtherVersions(crd.Spec.Names.Kind) {
			for _, path := range version.Lacks {
				if !has(crd.Spec.Versions[0], path) || has(crd.Spec.Versions[i+1], path) {
					t.Errorf("%s: %s should be in the stored version and not in %s", crd.Name, path, version.Name)
				}
			}
		}
	}
}

func has(version apiextensionsv1.CustomResourceDefinitionVersion, path string) bool {
	schema := *version.Schema.OpenAPIV3Schema
	for step := range strings.SplitSeq(path, ".") {
		name, isList := strings.CutSuffix(step, "[]")
		var found bool
		if schema, found = schema.Properties[name]; !found {
			return false
		}
		if isList {
			schema = *schema.Items.Schema
		}
	}
	return true
}

func TestKeepUnseen(t *testing.T) {
	for _, test := range []struct{ kind, version, stored, updated, want string }{
		{
			"ClusterResourcePlacement", "v1",
			"spec: {a: 1, strategy: {type: External, deleteStrategy: {propagationPolicy: Abandon}}}",
			"spec: {a: 2}",
			"spec: {a: 2, strategy: {deleteStrategy: {propagationPolicy: Abandon}}}",
		},
		{"ClusterResourcePlacement", "v1", "spec: {strategy: {type: External}}", "spec: {}", "spec: {}"},
		{"ClusterResourcePlacement", "v1beta1", "spec: {strategy: {deleteStrategy: {}}}", "spec: {}", "spec: {}"},
		{
			"ClusterStagedUpdateStrategy", "v1alpha1",
			"spec: {stages: [{name: a, maxConcurrency: 2}, {name: b, maxConcurrency: 3}]}",
			"spec: {stages: [{name: new}, {name: b}]}",
			"spec: {stages: [{name: new}, {name: b, maxConcurrency: 3}]}",
		},
	} {
		updated := decode(t, test.updated)
		schemas.KeepUnseen(test.kind, test.version, decode(t, test.stored), updated)
		if !reflect.DeepEqual(updated, decode(t, test.want)) {
			t.Errorf("%s %s: got %v, want %s", test.kind, test.version, updated, test.want)
		}
	}
}

func decode(t *testing.T, text string) map[string]any {
	t.Helper()
	var object map[string]any
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return object
}
