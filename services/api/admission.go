package api

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/warning"

	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/api/validate"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
)

// rules is the hub's admission.
type rules struct{ service *Service }

func (rules) Handles(admission.Operation) bool { return true }

func (r rules) Admit(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	kind := a.GetKind().GroupKind()
	if isView(kind) {
		return admission.NewForbidden(a, errors.New("this kind is a read-only view, computed from the hub's log"))
	}
	if a.GetSubresource() == "status" && !isApprovalRequest(kind) {
		return admission.NewForbidden(a, errors.New("the hub derives every status from its log and its members, so none can be written"))
	}
	if obj, ok := a.GetObject().(*unstructured.Unstructured); ok {
		validate.Default(obj)
		if kind.Group == placement.Group || kind.Group == cluster.Group {
			dropKubeFleetFinalizers(obj)
		}
	}
	r.service.backend.overlookStatus(ctx, a)
	return callFrom(ctx).mendApply(a)
}

// dropKubeFleetFinalizers lets an object exported from KubeFleet be deleted,
// though no controller here would ever remove them.
func dropKubeFleetFinalizers(obj *unstructured.Unstructured) {
	finalizers := slices.DeleteFunc(obj.GetFinalizers(), func(name string) bool { return strings.HasPrefix(name, "kubernetes-fleet.io/") })
	if len(finalizers) == 0 {
		finalizers = nil
	}
	obj.SetFinalizers(finalizers)
}

func (r rules) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if err := r.validate(ctx, a); err != nil {
		return err
	}
	return cmp.Or(r.service.checkFleetPlacement(ctx, a), r.service.checkEffects(ctx, a))
}

func (r rules) validate(ctx context.Context, a admission.Attributes) error {
	obj, ok := a.GetObject().(*unstructured.Unstructured)
	if !ok {
		return nil
	}
	old, _ := a.GetOldObject().(*unstructured.Unstructured)
	warnings, errs := validate.Object(old, obj)
	errs = append(errs, validate.SelectedScopes(obj, r.service.server.Namespaced)...)
	if vault.Holds(a.GetKind().GroupKind()) {
		errs = append(errs, vault.Check(obj)...)
	}
	if len(errs) > 0 {
		return apierrors.NewInvalid(a.GetKind().GroupKind(), obj.GetName(), errs)
	}
	if reach := reaches[a.GetKind().GroupKind().String()]; reach != nil {
		r.service.backend.runner.Read(func(s *state.State) { warnings = append(warnings, reach(obj, s)...) })
	}
	for _, text := range append(warnings, validate.SelectedKinds(obj, r.service.server.Namespaced)...) {
		warning.AddWarning(ctx, "", text)
	}
	return nil
}

// reaches has, by kind, the checks that compare an object's selectors with the fleet.
var reaches = map[string]func(*unstructured.Unstructured, *state.State) []string{
	window.Kind:  validate.WindowReach,
	tenancy.Kind: validate.TenantReach,
	placement.KindClusterResourcePlacement + "." + placement.Group: validate.WeightsReach,
	placement.KindResourcePlacement + "." + placement.Group:        validate.WeightsReach,
}

func isApprovalRequest(kind schema.GroupKind) bool {
	return kind.Group == placement.Group && (kind.Kind == "ClusterApprovalRequest" || kind.Kind == "ApprovalRequest")
}
