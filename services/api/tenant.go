package api

import (
	"context"
	"errors"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/warning"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/api/placed"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

// fleetWide reports whether the request's user has fleet-wide rights. Anyone else is a tenant.
func (s *Service) fleetWide(ctx context.Context) bool {
	return rpc.Authorize(ctx, s.config.Authorizer, query.FleetWide) == nil
}

// markTenantWritten annotates what a tenant writes, if it bears on members. It comes after
// admission and field management, so no request can leave the annotation out or own it.
func (s *Service) markTenantWritten(ctx context.Context, key events.Key, obj *unstructured.Unstructured) {
	_, isPlacement := key.Placement()
	carries := isPlacement || state.IsOverride(key) || isEnvelope(key) || key.IsBundle()
	if key.Namespace() == "" || !carries && placed.StaysOnHub(obj) || s.fleetWide(ctx) {
		return
	}
	s.backend.runner.Read(func(st *state.State) {
		if st.Features.Level() < tenancy.Level {
			return
		}
		events.MarkTenantWritten(obj.Object)
		if isPlacement && tenancy.Of(st, key.Namespace()) == nil {
			warning.AddWarning(ctx, "", "namespace "+key.Namespace()+" has no Tenant, so this placement gains no cluster until a fleet operator writes one")
		}
	})
}

// checkFleetPlacement keeps a user who may only edit a ClusterResourcePlacement from choosing what it places, or where.
func (s *Service) checkFleetPlacement(ctx context.Context, a admission.Attributes) error {
	updated, _ := a.GetObject().(*unstructured.Unstructured)
	old, _ := a.GetOldObject().(*unstructured.Unstructured)
	if kind := a.GetKind(); kind.Group != placement.Group || kind.Kind != placement.KindClusterResourcePlacement || updated == nil || old == nil {
		return nil
	}
	for _, field := range []string{"resourceSelectors", "dependencies", "policy"} {
		before, _, _ := unstructured.NestedFieldNoCopy(old.Object, "spec", field)
		after, _, _ := unstructured.NestedFieldNoCopy(updated.Object, "spec", field)
		if !reflect.DeepEqual(before, after) && !s.fleetWide(request.WithUser(ctx, a.GetUserInfo())) {
			return admission.NewForbidden(a, errors.New("a change to spec."+field+" needs fleet-wide rights: the right to create ClusterResourcePlacements"))
		}
	}
	return nil
}
