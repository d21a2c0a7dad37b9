package tenancy

import (
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Admit refuses a commit that would give a namespace two Tenants, or has one before its feature level.
// One commit can move a namespace.
func Admit(s *state.State, commit []*events.Event) error {
	written := map[events.Key][]string{}
	for _, e := range commit {
		switch d := e.Data.(type) {
		case *events.ObjectDeleted:
			if d.Key.GroupKind() == Kind {
				written[d.Key] = nil
			}
		case *events.ObjectApplied:
			if d.Key.GroupKind() == Kind {
				if s.Features.Level() < Level {
					return apierrors.NewForbidden(schema.GroupResource{Group: pennant.Group, Resource: "tenants"}, d.Key.Name(),
						fmt.Errorf("a Tenant needs feature level %d: run pennant version raise-level %[1]d", Level))
				}
				var tenant pennant.Tenant
				if err := json.Unmarshal(d.Object, &tenant); err != nil {
					return err
				}
				written[d.Key] = tenant.Spec.Namespaces
			}
		}
	}
	taken := map[string]events.Key{}
	for _, key := range state.SortedKeys(written) {
		for i, namespace := range written[key] {
			owner := factsOf(s).Tenants[namespace]
			if _, rewritten := written[owner]; rewritten || owner == "" {
				owner = taken[namespace]
			}
			if owner != "" {
				fault := field.Invalid(field.NewPath("spec", "namespaces").Index(i), namespace, fmt.Sprintf("it belongs to Tenant %s", owner.Name()))
				return apierrors.NewInvalid(schema.GroupKind{Group: pennant.Group, Kind: pennant.KindTenant}, key.Name(), field.ErrorList{fault})
			}
			taken[namespace] = key
		}
	}
	return nil
}
