package api

import (
	"context"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/services/api/defaults"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/api/placed"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// dropShown undoes what Render added: an update carries the status and the defaults that it read.
func dropShown(ctx context.Context, obj *unstructured.Unstructured, w kubeapi.Write) error {
	call, subresource := callFrom(ctx), ""
	if info, _ := request.RequestInfoFrom(ctx); info != nil {
		subresource = info.Subresource
	}
	if subresource == "status" && obj.Object["status"] != nil {
		obj.Object["status"] = map[string]any{"conditions": approvedConditions(obj)}
		return nil
	}
	fromFleet, fromLog := call.showedFleetStatus.Load(), display.HasStatus(w.Kind.String()) && obj.Object["status"] != nil
	var stored unstructured.Unstructured
	if w.Old != nil && (fromFleet || fromLog || defaults.Any(w.Kind)) {
		if err := utiljson.Unmarshal(w.Old.Data, &stored.Object); err != nil {
			return err
		}
	}
	defaults.Remove(w.Kind, obj.Object, stored.Object, func(path fields.Path) bool {
		if subresource == "scale" {
			return path.String() == "/spec/replicas"
		}
		return placed.Write{Style: call.style, Body: call.body.Bytes()}.Means(path)
	})
	if stored.Object == nil {
		return nil
	}
	if fromFleet || fromLog {
		obj.Object["status"] = stored.Object["status"]
		if stored.Object["status"] == nil {
			delete(obj.Object, "status")
		}
	}
	// The library has compared with the object as it was shown, and may have taken the difference for an edit.
	if !fromLog && obj.GetDeletionTimestamp() == nil && reflect.DeepEqual(withoutMetadata(obj), withoutMetadata(&stored)) {
		obj.SetGeneration(stored.GetGeneration())
	}
	return nil
}

func withoutMetadata(obj *unstructured.Unstructured) fields.Map {
	body := maps.Clone(obj.Object)
	delete(body, "metadata")
	return body
}
