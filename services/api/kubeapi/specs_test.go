package kubeapi_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const gadgets = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.specs.example.com},
 spec: {group: specs.example.com, scope: Cluster, names: {plural: gadgets, kind: Gadget}, versions: [{name: v1, served: true, storage: true,
 schema: {openAPIV3Schema: {type: object, properties: {%s: {type: string}}}}}]}}`

func testOpenAPIFollowsTheCRDs(t *testing.T, c clients) {
	shows := func(path, text string, want bool) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
			body, _ := c.Discovery().RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(t.Context())
			if strings.Contains(string(body), text) == want {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("that %s shows %s is not %t", path, text, want)
			}
		}
	}
	const group = "/openapi/v3/apis/specs.example.com/v1"
	shows("/openapi/v3/apis/apps/v1", "revisionHistoryLimit", true)
	for _, field := range []string{"firstField", "secondField"} {
		must(c.apply(t, "customresourcedefinitions", fmt.Sprintf(gadgets, field)))(t)
		shows("/openapi/v3", group, true)
		shows(group, field, true)
		shows("/openapi/v2", field, true)
	}
	crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	check(t, c.dynamic.Resource(crds).Delete(t.Context(), "gadgets.specs.example.com", metav1.DeleteOptions{}))
	for _, path := range []string{"/openapi/v3", group, "/openapi/v2"} {
		shows(path, "specs.example.com/v1", false)
	}
}
