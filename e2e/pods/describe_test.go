package pods

import (
	"context"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// describe logs how the charts' pods are doing. It runs as a test ends, when the test's context is over.
func (o operator) describe() {
	ctx, cancel := context.WithTimeout(context.Background(), rig.Patience)
	defer cancel()
	for _, args := range [][]string{
		{"get", "pods", "--all-namespaces"},
		{"get", "events", "--all-namespaces", "--field-selector", "type=Warning"},
		{"logs", "--namespace", "pennant", "--selector", "app.kubernetes.io/name", "--prefix", "--tail", "20"},
		{"logs", "--namespace", "pennant-system", "--selector", "app.kubernetes.io/name", "--prefix", "--tail", "20"},
	} {
		out, err := o.cluster.Kubectl(ctx, args...)
		o.t.Logf("kubectl %v: %v\n%s", args, err, out)
	}
}
