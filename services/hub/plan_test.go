package hub_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/services/hub/hubtest"
)

// The objects of a plan are checked at once, within one HTTP request. The race
// detector finds what their requests share.
func TestAPlanChecksManyObjectsAtOnce(t *testing.T) {
	const objects = 50
	var batch strings.Builder
	for i := range objects {
		fmt.Fprintf(&batch, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: app-%d, namespace: default}}\n", i)
	}
	// It exits with 1 because there are changes.
	out, _ := asAdmin(t, hubtest.Start(t), batch.String(), "plan", "-f", "-", "-o", "json")
	if created := strings.Count(out, `"created"`); created != objects {
		t.Errorf("the plan creates %d of %d objects: %s", created, objects, out)
	}
}
