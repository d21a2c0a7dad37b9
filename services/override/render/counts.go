package render

import (
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/workload"
)

// setsDividedCount names a rule that would set, on a cluster, a number which the placement divides.
// The share would undo it, so the cluster keeps what it has until one of the two is taken out.
func (r *Renderer) setsDividedCount(b *basis, c *state.Cluster) error {
	if !r.p.Spec.Policy.Divides() || len(b.reached) == 0 {
		return nil
	}
	if b.divided == nil {
		b.divided = []workload.Count{}
		for _, w := range workload.NewReader(r.s.Manifest).Find(b.objects) {
			b.divided = append(b.divided, w.Counts...)
		}
	}
	for _, count := range b.divided {
		at := slices.IndexFunc(b.reached, func(o *object) bool { return o.ref.Key == count.Object })
		if at < 0 {
			continue
		}
		for override, i := range b.reached[at].rulesOn(c) {
			for _, patch := range override.rules[i].patches {
				if patch.Path == "/spec" || patch.Path == "/spec/"+count.Field {
					return override.blame(i, count.Object, fmt.Errorf("it sets spec.%s, which policy.replicas divides; remove the patch, and use weights", count.Field))
				}
			}
		}
	}
	return nil
}
