package bundles

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

func TestAnUpgradedHubWaitsForTheLevel(t *testing.T) {
	const override = `{"apiVersion": "placement.kubernetes-fleet.io/v1", "kind": "ResourceOverride", "spec": {"value": "${MEMBER-CLUSTER-%}"}}`
	for document, needsLevel := range map[string]bool{
		`{"apiVersion": "pennant.dev/v1alpha1", "kind": "Bundle", "spec": {"source": {}}}`: true,

		strings.Replace(override, "%", "ANNOTATION-KEY-a", 1):   true,
		strings.Replace(override, "%", "LABEL-KEY-a:number", 1): true,
		strings.Replace(override, "%", "LABEL-KEY-a", 1):        false,
	} {
		var obj unstructured.Unstructured
		if err := obj.UnmarshalJSON([]byte(document)); err != nil {
			t.Fatal(err)
		}
		write := admission.NewAttributesRecord(&obj, nil, obj.GroupVersionKind(), "shop", "a", schema.GroupVersionResource{}, "", admission.Create, nil, false, &user.DefaultInfo{})
		for _, level := range []int{1, 2} {
			s := state.New()
			s.Features.Raised = level
			err := Admission{Read: func(read func(*state.State)) { read(s) }}.Validate(t.Context(), write, nil)
			if refused := err != nil && strings.Contains(err.Error(), "pennant version raise-level 2"); refused != (needsLevel && level == 1) || !refused && err != nil {
				t.Errorf("%s at level %d: got %v", document, level, err)
			}
		}
	}
}
