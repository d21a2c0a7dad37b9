package override_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/services/hub/deciders"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
)

// Each patch is within the limit of an object, but together they are not.
func TestPatchesThatNestTooDeeplyFailThatPlacementAlone(t *testing.T) {
	f := simtest.AtLevel1(t, deciders.All()...)
	f.Join("east", nil)
	var patches []string
	nested := strings.Repeat(`{"a":`, 400) + "{}" + strings.Repeat("}", 400)
	for i := range 20 {
		patches = append(patches, fmt.Sprintf(`{op: add, path: "%s/a", value: %s}`, strings.Repeat("/a", 401*i), nested))
	}
	f.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: deep}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: deep},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: deep}]}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourceOverride, metadata: {name: deep},
 spec: {clusterResourceSelectors: [{group: "", version: v1, kind: Namespace, name: deep}], policy: {overrideRules: [{
  clusterSelector: {clusterSelectorTerms: []}, jsonPatchOverrides: [` + strings.Join(patches, ",") + `]}]}}}`)
	if got := f.Status("deep"); !strings.Contains(got, "nested deeper than the limit of 500 levels") {
		t.Errorf("the status is:\n%s", got)
	}
}
