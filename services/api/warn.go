package api

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/warning"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/helm"
	"github.com/pennant-fleet/pennant/services/api/placed"
)

// warnOfPlacedForm tells the writer of an object what members will not get of it.
func warnOfPlacedForm(ctx context.Context, c *change, obj *unstructured.Unstructured, manifests []events.Manifest) {
	if c.old != nil && c.key.Group() == coordinationv1.GroupName {
		return // A controller that runs against the hub renews its Lease every few seconds.
	}
	subject := string(c.key) + ": "
	if batchFrom(ctx) != nil {
		subject = "" // A batch's answer lists warnings under their objects.
	}
	warnings := placed.Warnings(obj, manifests)
	if obj.GetAnnotations()[helm.StandInAnnotation] != "" {
		warnings = append(warnings, helm.StandInMessage)
	}
	for _, text := range warnings {
		warning.AddWarning(ctx, "", subject+text)
	}
}
