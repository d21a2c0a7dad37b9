package validate

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
)

func init() { register(maintenanceWindow, pennant.Group, pennant.KindMaintenanceWindow) }

func maintenanceWindow(r *report, _, w *pennant.MaintenanceWindow) {
	r.labelSelector(specPath.Child("clusterSelector"), &w.Spec.ClusterSelector)
	if len(w.Spec.Weekly)+len(w.Spec.Once) == 0 {
		r.fail(field.Required(specPath, "give at least one period, under weekly or once"))
	}
	if _, err := window.Parse(&w.Spec); err != nil {
		r.fail(field.Invalid(specPath, field.OmitValueType{}, err.Error()))
	}
	if w.Spec.Type != pennant.Freeze && len(w.Spec.Weekly) == 0 && len(w.Spec.Once) > 0 {
		r.warn(specPath.Child("once"), "after the last period the clusters stay closed, until this window is deleted or another opens")
	}
}
