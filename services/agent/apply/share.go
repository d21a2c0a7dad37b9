package apply

import (
	"context"
	"strconv"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

var sharePath = fields.Path{"metadata", "annotations", events.ShareAnnotation}

// newShare returns the count that a workload must be given although an autoscaler has charge of it.
// That is a share which has just become 0, or larger than what runs. An autoscaler would
// never go to 0 or leave it, and the hub counts on a larger share before it takes replicas from another cluster.
// For that reason any new share passes an ignore rule too.
func newShare(d *Desired, live *kube.Object) (replicas int64, due bool) {
	text, divided := sharePath.In(d.Object).(string)
	running, _ := replicasPath.In(live.Object).(int64)
	last := live.GetAnnotations()[events.ShareAnnotation]
	ignored := !d.Scaled && d.Comparison(false).Ignores(replicasPath)
	if !divided && (last == "0" && running == 0 || last != "" && ignored) {
		// The workload is no longer divided, and starts as a new one would.
		if n, set := replicasPath.In(d.Object).(int64); set {
			return n, true
		}
		return 1, true
	}
	if !divided || !d.Scaled && !ignored || text == last {
		return 0, false
	}
	share, err := strconv.ParseInt(text, 10, 32)
	return share, err == nil && (ignored || share == 0 || share > running)
}

// takeReplicas writes a new share by itself, since an apply without force would conflict with the autoscaler that owns the count.
func (w *Writer) takeReplicas(ctx context.Context, d *Desired, live *kube.Object) (*kube.Object, error) {
	share, due := newShare(d, live)
	if !due || d.Forces() {
		return live, nil
	}
	return w.Patch(ctx, d.Resource, fields.Map{"metadata": fields.Map{"uid": string(live.GetUID())}, "spec": fields.Map{"replicas": share}})
}
