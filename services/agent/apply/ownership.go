package apply

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// mendOwnership sees to it that the coming apply removes what the manifest has
// dropped. Server-side apply does so only for fields that it knows to be the agent's alone.
func (w *Writer) mendOwnership(ctx context.Context, d *Desired, live *kube.Object) (*kube.Object, error) {
	if w.Turn.Previous == nil || w.Turn.Previous.Digest != w.Turn.Record.Digest {
		return live, nil
	}
	previous, err := Decode(w.Turn.Previous)
	if err != nil || !fields.Drops(previous, d.Object) {
		return live, err
	}
	// The server forgets who owns what when a list or map stops being atomic, or
	// an API version goes away. Applying the previous manifest again tells it.
	if w.Turn.Record.Schema != w.Catalog.Schema(ctx, d.Resource) || fields.Applier(live.GetManagedFields(), kube.Manager) < 0 {
		again := fields.Surviving(previous, live.Object)
		if w.Turn.Previous.Version != d.Manifest.Version {
			again = fields.Overlay(fields.Surviving(d.Object, live.Object), again) // A field may have moved.
		}
		body := w.Body(d, again.(fields.Map), w.Turn.Previous.Digest, live)
		body["apiVersion"] = d.Resource.APIVersion()
		if reasserted, err := w.Send(ctx, d, body, live, kube.Write{Force: d.Forces()}); err == nil {
			live = reasserted
		} else if !kube.Refused(err) { // A manifest that the new schema refuses must not block the one that it takes.
			return nil, err
		}
	}
	if entries, changed := fields.Disown(live.GetManagedFields(), previous, d.Object); changed {
		return w.Patch(ctx, d.Resource, kube.MetadataPatch(live, kube.ManagedFieldsPatch(entries)))
	}
	return live, nil
}

// OtherOwner names an owner of live that the manifest does not list, if there is one.
func OtherOwner(manifest fields.Map, live *kube.Object) string {
	listed := (&unstructured.Unstructured{Object: manifest}).GetOwnerReferences()
	for _, owner := range live.GetOwnerReferences() {
		if !KubeFleetOwner(owner) && !slices.ContainsFunc(listed, func(o metav1.OwnerReference) bool { return o.UID == owner.UID }) {
			return owner.Kind + " " + owner.Name
		}
	}
	return ""
}

// KubeFleetOwner reports whether an owner reference is the one that KubeFleet's agent adds.
func KubeFleetOwner(owner metav1.OwnerReference) bool {
	return owner.Kind == "AppliedWork" && strings.HasPrefix(owner.APIVersion, placement.Group+"/")
}
