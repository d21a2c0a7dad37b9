package apply

import (
	"strconv"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

var sharePath = fields.Path{"metadata", "annotations", events.ShareAnnotation}

// newShare returns the count that a workload must be given although an autoscaler has charge of it.
// That is a share which has just become 0, or larger than what runs. An autoscaler would
// never go to 0 or leave it, and the hub counts on a larger share before it takes replicas from another cluster.
func newShare(d *Desired, live *kube.Object) (replicas int64, due bool) {
	text, divided := sharePath.In(d.Object).(string)
	if !divided || !d.Scaled || text == live.GetAnnotations()[events.ShareAnnotation] {
		return 0, false
	}
	share, err := strconv.ParseInt(text, 10, 32)
	running, _ := replicasPath.In(live.Object).(int64)
	return share, err == nil && (share == 0 || share > running)
}
