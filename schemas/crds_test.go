package schemas_test

import (
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"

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
