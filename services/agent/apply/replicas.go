package apply

import (
	"cmp"
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

var replicasPath = fields.Path{"spec", "replicas"}

// autoscaled reports whether an autoscaler on the member targets the object.
func (w *Writer) autoscaled(ctx context.Context, obj fields.Map) (bool, error) {
	r, served := w.Catalog.Served().Find("HorizontalPodAutoscaler.autoscaling", "")
	if !served || w.Turn.Key.Group() != "apps" && replicasPath.In(obj) == nil && !w.hadReplicas() {
		return false, nil
	}
	return w.Autoscalers.Target(ctx, r, w.Turn.Key)
}

// hadReplicas reports whether the manifest that is being replaced set replicas.
func (w *Writer) hadReplicas() bool {
	if c, _ := w.Turn.Claims.Of(w.Turn.Record.Owner); w.Turn.Previous == nil || w.Turn.Previous == c.Manifest {
		return false
	}
	obj, _ := Decode(w.Turn.Previous)
	return replicasPath.In(obj) != nil
}

// holdsReplicas reports whether the agent must go on writing live's replicas for
// an autoscaler's sake. Letting go would reset them while nobody else owns the field.
func (w *Writer) holdsReplicas(d *Desired, live *kube.Object) bool {
	if replicasPath.In(live.Object) == nil || !d.Scaled && replicasPath.In(d.Object) != nil {
		return false
	}
	return kube.OwnField(live, replicasPath) && (d.Scaled || w.expectsAutoscaler())
}

// expectsAutoscaler reports whether a placement brings an autoscaler for the object, which may not be
// at work yet. Any kind with a scaleTargetRef counts, such as the ScaledObject from which KEDA makes one.
func (w *Writer) expectsAutoscaler() bool {
	key := w.Turn.Key
	beside := func(other events.Key) bool { return other.Namespace() == key.Namespace() && other.Group() != "" }
	for _, m := range w.Inventory.Wanted(beside) {
		var scaler struct {
			Spec struct {
				ScaleTargetRef struct{ APIVersion, Kind, Name string }
			}
		}
		_ = json.Unmarshal(m.Body, &scaler) // A kind of another shape names no target.
		ref := scaler.Spec.ScaleTargetRef
		kind := schema.FromAPIVersionAndKind(cmp.Or(ref.APIVersion, "apps/v1"), cmp.Or(ref.Kind, "Deployment"))
		if events.NewKey(kind.Group, kind.Kind, key.Namespace(), ref.Name) == key {
			return true
		}
	}
	return false
}
